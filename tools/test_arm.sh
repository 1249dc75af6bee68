#!/usr/bin/env bash
# Runs tools/smoke.py as a Raspberry Pi 4 would: Debian's arm64 Python and PyPI's aarch64 wheels, under QEMU.
# It needs Debian or Ubuntu with qemu-user-static, and keeps what it downloads in .venv/arm.
set -euo pipefail
cd "$(dirname "$0")/.."
arm=$PWD/.venv/arm root=$PWD/.venv/arm/root

if [ ! -e "$root/proc/cpuinfo" ]; then
  mkdir -p "$arm"/{lists,archives}/partial "$root/proc"
  touch "$arm/status"
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
    -o Dir::State::lists="$arm/lists" -o Dir::State::status="$arm/status" -o Dir::Cache="$arm" -o Debug::NoLocking=1)
  "${apt[@]}" update
  "${apt[@]}" install -d -y --no-install-recommends python3 libstdc++6 libgomp1
  for package in "$arm"/archives/*.deb; do dpkg -x "$package" "$root"; done
  [ -e "$root/lib" ] || ln -s usr/lib "$root/lib"
  # onnxruntime reads this, and crashes on the host's.
  printf 'processor\t: 0\nFeatures\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU part\t: 0xd08\n\n' \
    > "$root/proc/cpuinfo"
fi

python=(qemu-aarch64-static -cpu cortex-a72 -L "$root" "$root/usr/bin/python3")
version=$("${python[@]}" -c 'import sys; print(*sys.version_info[:2], sep=".")')
.venv/bin/uv pip install --quiet --python .venv/bin/python --target "$arm/site" --only-binary :all: \
  --python-platform aarch64-manylinux_2_28 --python-version "$version" -r pyproject.toml
PYTHONPATH=$PWD:$arm/site NUMBA_CACHE_DIR=$arm/kernels OPENBLAS_CORETYPE=ARMV8 "${python[@]}" tools/smoke.py aarch64

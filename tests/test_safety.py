"""What the product does to the machine that it runs on."""

import os
import resource
import subprocess
import sys
import tomllib

import pytest
from helpers import CLIP, CLIP_TEXT, HOME, ROOT

WITH_A_MOCK_PROXY = """
import fcntl, os, socket, struct, subprocess, sys, threading
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 0x41))  # bring loopback up
proxy, calls = socket.create_server(("127.0.0.1", 0)), []
def answer():
    while True:
        calls.append(proxy.accept()[0].recv(200))
threading.Thread(target=answer, daemon=True).start()
address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
proxies = {name: address for kind in ("http", "https", "all") for name in (f"{kind}_proxy", f"{kind}_proxy".upper())}
subprocess.run([sys.executable, "-c", sys.argv[1]], env=os.environ | proxies, check=True)
# With only loopback, any packet for anywhere else is counted as having no route.
counters = [line.split() for line in open("/proc/net/snmp") if line.startswith("Ip:")]
print(calls, dict(zip(*counters))["OutNoRoutes"])
"""

EVERYTHING = f"""
import os, sys, time
from wfst_asr.cli import cli
from wfst_asr.train.neural import batches
for command in [
    "decode {HOME} corpus",
    "draw {HOME} corpus/clip.flac -o words.png",
    "parse builtin:grammar/number five",
    "train corpus --neural --from en-us --steps 1 --batch 4 -o tuned",
]:
    try:
        cli(command.split(), standalone_mode=False)
    except SystemExit as stop:
        assert not stop.code
"""


def in_namespaces(flags, *command, **options):
    if subprocess.run(["unshare", "-r", flags, "true"], capture_output=True).returncode:
        pytest.skip("needs Linux namespaces")
    return subprocess.run(["unshare", "-r", flags, *map(str, command)], capture_output=True, text=True, **options)


def bare_environment(home):
    kept = {
        name: value for name, value in os.environ.items() if name in ("PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    }
    return kept | {"HOME": str(home), "LANG": "C.UTF-8"}


def test_nothing_connects_and_no_identifier_is_left(write, tmp_path):
    write("work/corpus/clip.flac", CLIP.read_bytes())
    write("work/corpus/clip.txt", CLIP_TEXT)
    (home := tmp_path / "home").mkdir()
    done = in_namespaces(
        "-n", sys.executable, "-c", WITH_A_MOCK_PROXY, EVERYTHING, cwd=tmp_path / "work", env=bare_environment(home)
    )
    assert done.stdout.splitlines()[-1:] == ["[] 0"], done.stderr
    assert [path for path in home.rglob("*") if path.is_file() and not path.name.startswith("fontlist")] == []


def test_it_runs_with_a_read_only_package_and_home(tmp_path):
    script = 'for folder in "$1" "$2"; do mount --bind "$folder" "$folder" '
    script += '&& mount -o remount,ro,bind "$folder" || exit 9; done; shift 2; exec "$@"'
    command = sys.executable, "-m", "wfst_asr", "decode", HOME, CLIP
    done = in_namespaces(
        "-m", "sh", "-c", script, "sh", ROOT / "wfst_asr", tmp_path, *command, env=bare_environment(tmp_path)
    )
    assert (done.stdout, done.stderr) == (f"{CLIP.stem} {CLIP_TEXT}\n", "")


@pytest.mark.parametrize("rules", [19, 20])
def test_rules_that_double_are_refused_before_the_memory_is_spent(rules, write, tmp_path):
    doubling = "".join(f"<r{n}> = <r{n + 1}> <r{n + 1}>;\n" for n in range(rules))
    grammar = write("big.jsgf", f"#JSGF V1.0;\ngrammar big;\npublic {doubling}<r{rules}> = go | stop;")
    done = subprocess.run(
        [sys.executable, "-m", "wfst_asr", "compile", grammar, "-o", tmp_path / "big.wfst"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30)),
    )
    assert done.returncode == 2 and "past the limit of" in done.stderr


def test_no_dependency_may_be_a_version_that_is_known_to_be_unsafe():
    from packaging.requirements import Requirement

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = [
        Requirement(line)
        for lines in (project["dependencies"], *project["optional-dependencies"].values())
        for line in lines
    ]
    unsafe = {"praatio": "6.0.1", "torch": "2.5.1"}
    assert [str(one) for one in wanted if one.name in unsafe and unsafe[one.name] in one.specifier] == []


def test_the_notice_has_the_texts_that_its_licences_require():
    notice = " ".join((ROOT / "NOTICE").read_text().split())
    assert "The above copyright notice and this permission notice shall be included" in notice
    assert notice.count("Redistributions in binary form must reproduce") == 3

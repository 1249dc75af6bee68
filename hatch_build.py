"""Compiles the kernels while the wheel is built, so that the first run is as quick as the second.

They serve the machine that builds it, as with `pip install .`; any other compiles its own on first use.
Set WFST_ASR_PRECOMPILE=0 to leave them out.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.requirements import Requirement

PRECOMPILED = "wfst_asr/kernels/precompiled"
NEEDED = {"numba", "numpy", "onnxruntime", "platformdirs", "pocketsphinx", "rapidfuzz", "scipy", "soxr"}
WANTED = os.environ.get("WFST_ASR_PRECOMPILE") != "0"


class Precompile(BuildHookInterface):
    def dependencies(self) -> list[str]:
        return [line for line in self.metadata.core.dependencies if WANTED and Requirement(line).name in NEEDED]

    def initialize(self, _version: str, build_data: dict[str, Any]) -> None:
        shutil.rmtree(target := Path(self.root, PRECOMPILED), ignore_errors=True)
        if not WANTED:
            return
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-B", "-c", "from wfst_asr.warm_up import compile_kernels; compile_kernels()"]
            caches = {"NUMBA_CACHE_DIR": cache, "WFST_ASR_CACHE": cache}
            subprocess.run(command, cwd=self.root, env=os.environ | caches, check=True)
            target.mkdir()
            for file in Path(cache).rglob("*.nb[ic]"):
                shutil.copy(file, target)
        build_data["artifacts"].append(f"/{PRECOMPILED}/")

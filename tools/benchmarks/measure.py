"""Clocks and memory gauges."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from benchmarks.data import RATE
from wfst_asr.arrays import Array

Figures = dict[str, Any]
Answer = TypeVar("Answer")

# The peak that the kernel reports for a child includes its parent's, so a small parent stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def timed(work: Callable[..., Answer], *arguments: Any, **options: Any) -> tuple[Answer, float]:
    """The answer, and the CPU seconds it took."""
    start = time.process_time()
    answer = work(*arguments, **options)
    return answer, time.process_time() - start


def seconds_of(recordings: Iterable[Array]) -> float:
    return sum(map(len, recordings)) / RATE


def run_cli(*arguments: object, **environment: str) -> tuple[float, float]:
    """Wall seconds and peak megabytes of one whole `wfst-asr` process."""
    return run_process([sys.executable, "-m", "wfst_asr", *map(str, arguments)], **environment)


def run_process(arguments: list[str], **environment: str) -> tuple[float, float]:
    command = [sys.executable, "-c", _LAUNCHER, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)
    if done.returncode:
        raise SystemExit(done.stderr)
    seconds, megabytes = map(float, done.stdout.split())
    return seconds, megabytes


def resident_megabytes(process: int) -> float:
    with open(f"/proc/{process}/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20

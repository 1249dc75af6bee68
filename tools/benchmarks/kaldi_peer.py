"""Kaldi's programs, from conda-forge's `kaldi`. They must be on the PATH."""

from __future__ import annotations

import resource
import shutil
import subprocess
from collections.abc import Iterable


def run(script: str, folder: str) -> float:
    """The CPU seconds that it took."""
    if not shutil.which("latgen-faster-mapped"):
        raise SystemExit("put Kaldi on the PATH: micromamba create -p DIR -c conda-forge 'kaldi=*=cpu*'")
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(["bash", "-c", script], cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr[-2_000:])
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def topology(phones: Iterable[int], states: int) -> str:
    emitting = "".join(
        f"<State> {state} <PdfClass> {state} <Transition> {state} 0.75 <Transition> {state + 1} 0.25 </State>\n"
        for state in range(states)
    )
    entry = f"<ForPhones> {' '.join(map(str, phones))} </ForPhones>\n{emitting}<State> {states} </State>"
    return f"<Topology>\n<TopologyEntry>\n{entry}\n</TopologyEntry>\n</Topology>\n"

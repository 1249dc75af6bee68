"""Run one benchmark: tools/benchmark.py NAME [--json]. Peers run in the same process, on one thread."""

from __future__ import annotations

import argparse
import importlib
import json
import logging
import os

MODULES = """search commands rejection grammars parts dictation transcripts keywords training ctc home large languages
    foreign streaming serving telephone waits endurance"""

for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"


def main() -> None:
    modules = (importlib.import_module(f"benchmarks.{name}") for name in MODULES.split())
    known = {run.__name__.replace("_", "-"): run for module in modules for run in module.BENCHMARKS}
    listing = "\n".join(f"  {name:18} {(run.__doc__ or '').splitlines()[0]}" for name, run in known.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=listing, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name", choices=known, metavar="NAME")
    parser.add_argument("--json", action="store_true", help="print one line of JSON")
    arguments = parser.parse_args()
    logging.getLogger("wfst_asr").setLevel(logging.ERROR)
    figures = {
        name: float(f"{value:.4g}") if isinstance(value, float) else value
        for name, value in known[arguments.name]().items()
    }
    print(json.dumps(figures) if arguments.json else "\n".join(f"{name}: {value}" for name, value in figures.items()))


if __name__ == "__main__":
    main()

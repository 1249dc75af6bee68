"""The `wfst-asr` command. Each subcommand imports what it needs when it runs, so that the rest start quickly."""

from __future__ import annotations

import atexit
import gc
import io
import logging
import os
import sys
import threading
from contextlib import suppress

import click

from wfst_asr import __version__
from wfst_asr.cli import authoring, decoding, drawing, evaluating, live, lm, models, searching, serving, training
from wfst_asr.errors import AsrError, printable


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="wfst-asr")
def cli() -> None:
    """Speech recognition on weighted finite-state transducers.

    GRAMMAR is a JSGF, SRGS, FSG or OpenFst grammar, a list of phrases, an n-gram model, a compiled
    graph, or the word "dictation". Exit codes: 0 success, 1 no match in parse, 2 bad input.
    """


for module in (authoring, decoding, drawing, evaluating, live, lm, models, searching, serving, training):
    for command in module.COMMANDS:
        cli.add_command(command)


def main() -> None:
    # Files and streams are the unit of parallelism; BLAS threads would only fight them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")
    # Importing Numba makes so many objects that collecting them is much of a short run.
    gc.set_threshold(1_000_000)
    # A longer one must collect as usual: each file that PyAV has read leaves half a megabyte in a cycle.
    settling = threading.Timer(1.0, gc.set_threshold, [700])
    settling.daemon = True
    settling.start()
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a pipe would get the local code page
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    log = logging.getLogger("wfst_asr")
    log.addHandler(_Messages())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        cli(prog_name="wfst-asr")
    except AsrError as error:
        log.error("%s", error)
        sys.exit(2)
    except MemoryError:
        log.error("out of memory")
        sys.exit(2)
    except OSError as error:
        log.error("%s: %s", error.filename or "cannot write the results", error.strerror or error)
        try:
            sys.stdout.flush()
        except OSError:  # Python would try again as it exits, with a traceback
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(2)


def run() -> None:
    """`main`, as a whole process. Taking Numba apart at exit would be a sixth of a short run, so that is skipped."""
    codes: list[int] = []

    @atexit.register  # first, so that the libraries' own handlers have run by then
    def leave() -> None:
        for code in codes:
            with suppress(OSError):  # Python reports that itself
                sys.stdout.flush()
                os._exit(code)

    try:
        main()
    except SystemExit as stop:
        codes += [int(stop.code or 0)] if not isinstance(stop.code, str) else []
        raise


class _Messages(logging.Handler):
    """Looks stderr up each time, since a progress bar takes it over."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        print(prefix + printable(record.getMessage()), file=sys.stderr)

"""The server's log: a line for each event, which never holds the server up."""

from __future__ import annotations

import json
import logging
import os
import queue
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from wfst_asr.errors import printable

log = logging.getLogger("wfst_asr")

_MOST_LINES_WAITING = 10_000


def log_event(kind: str, **facts: object) -> None:
    """In logfmt. A fact that is empty is left out."""
    shown = {name: json.dumps(fact, ensure_ascii=False) for name, fact in facts.items() if fact not in (None, "", {})}
    bare = {name: fact.strip('"') if re.fullmatch(r'"[\w.-]+"', fact) else fact for name, fact in shown.items()}
    log.info("%s %s", kind, " ".join(f"{name}={fact}" for name, fact in bare.items()))


@contextmanager
def unblocking_log() -> Iterator[None]:
    """Lines go to stderr from a thread of their own, with the time. If nobody reads them, they are dropped."""
    lines: queue.Queue[str] = queue.Queue(_MOST_LINES_WAITING)

    class Queued(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
            level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
            with suppress(queue.Full):
                lines.put_nowait(f"{when} {level}{printable(record.getMessage())}\n")

    def write() -> None:
        while line := lines.get():
            with suppress(OSError):  # not through sys.stderr, whose lock Python wants at exit
                os.write(2, line.encode(errors="backslashreplace"))

    (writer := threading.Thread(target=write, daemon=True)).start()
    before, log.handlers = log.handlers, [Queued()]
    try:
        yield
    finally:
        log.handlers = before
        with suppress(queue.Full):
            lines.put_nowait("")
        writer.join(0.5)

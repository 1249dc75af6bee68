"""All that the server answers to plain HTTP: its health, its metrics, and the page."""

from __future__ import annotations

import json
import os
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from wfst_asr.server import metrics
from wfst_asr.server.served import ServedGrammar
from wfst_asr.server.service import Service

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; media-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


class Document(NamedTuple):
    text: str
    media_type: str = "text/plain; charset=utf-8"
    needs_token: bool = True


def for_operator(service: Service, path: str) -> Document | None:
    """These hold no words, so they answer to any host name that a monitor uses."""
    if path == "/health":
        return Document('{"status": "ok"}\n', "application/json", needs_token=False)
    return Document(service.metrics_text(), metrics.MEDIA_TYPE) if path == "/metrics" else None


def for_author(service: Service, path: str) -> Document | None:
    served = service.served
    if path == "/grammars":
        described = {
            name: _described(one) | {"fault": served.faults.get(name)} for name, one in served.grammars.items()
        }
        return Document(json.dumps(described), "application/json")
    return _page_files().get("/page/index.html" if path == "/" else path)


def _described(served_grammar: ServedGrammar) -> dict[str, Any]:
    files, recognizer, name_of = served_grammar.files, served_grammar.recognizer, os.path.basename
    read = served_grammar.folder.only if served_grammar.folder else None
    return {
        "version": served_grammar.version,
        "file": name_of(os.path.normpath(files.source)),
        "text": served_grammar.text,
        "model": name_of(recognizer.model.name),
        "sensitivity": recognizer.task.policy.sensitivity,
        "wake": recognizer.graph.grammar.wake if recognizer.graph.grammar else "",
        "rules": list(files.rules),
        "lists": {name: name_of(file) for name, file in files.slots.items()},
        "lexicons": [name_of(file) for file in files.lexicon],
        "imports": sorted(name_of(file) for file in read or () if file != os.path.abspath(files.source)),
    }


@cache
def _page_files() -> dict[str, Document]:
    """A browser sends no token for scripts and styles. They are the same on every server."""
    return {
        f"/page/{file.name}": Document(
            file.read_text(encoding="utf-8"), f"{_MEDIA_TYPES[file.suffix]}; charset=utf-8", file.suffix == ".html"
        )
        for file in Path(__file__).with_name("page").iterdir()
        if file.suffix in _MEDIA_TYPES
    }

"""The options that several commands share."""

from __future__ import annotations

import gc
import json
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from wfst_asr.errors import AsrError
from wfst_asr.io import outputs

if TYPE_CHECKING:
    from wfst_asr.recognizer.recognizer import Recognizer

Decorator = Callable[[Any], Any]


def group(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _slots(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in value for value in values):
        raise click.BadParameter("write it as NAME=FILE")
    if len(files := dict(value.split("=", 1) for value in values)) < len(values):
        raise click.BadParameter("each rule takes one list")
    return files


def _guard_files(context: click.Context, _option: click.Parameter, overwrite: bool) -> None:
    context.with_resource(outputs.command(overwrite=overwrite))


overwrite = click.option(
    "--overwrite",
    is_flag=True,
    expose_value=False,
    callback=_guard_files,
    help="Let the output replace a file of another kind. It never replaces an input.",
)
"""Every command that writes has this."""
model = click.option(
    "--model",
    metavar="NAME|DIR",
    help="en-us (the default), large, parakeet, en-us-gmm, a model's folder, or a Hugging Face name.",
)
lexicon = click.option(
    "--lexicon", metavar="FILE", multiple=True, help="Pronunciations to layer over the model's. Repeatable."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
workers = group(
    click.option("--jobs", "-j", default=1, metavar="N", help="Work on this many files at once."),
    click.option("--scheduler", metavar="ADDRESS", help="Work on a Dask cluster that sees the same files."),
)
rules = group(
    click.option(
        "--slot",
        "slots",
        metavar="NAME=FILE",
        multiple=True,
        callback=_slots,
        help="Fill a rule from a list. Repeatable.",
    ),
    click.option(
        "--rule", "rules", metavar="NAME", multiple=True, help="Activate this rule, not all public ones. Repeatable."
    ),
    click.option("--depth", type=int, metavar="N", help="Unroll self-embedding rules this deep."),
    click.option(
        "--strict", is_flag=True, help="Refuse what a grammar's standard forbids, and guess no pronunciation."
    ),
    click.option(
        "--language", default="", metavar="TAG", help="As in es or pt-BR.  [default: the grammar's or the model's]"
    ),
    click.option("--wake", default="", metavar="PHRASE", help="Hear commands only after this phrase."),
)
compiling = group(
    model,
    lexicon,
    click.option("--replace-lexicon", is_flag=True, help="Leave the model's own lexicon out."),
    click.option("--g2p", metavar="FILE", help="Guess with this model, from 'wfst-asr g2p'."),
    click.option(
        "--favour",
        "--favor",
        "favour",
        metavar="FILE",
        help="Phrases, one a line, for dictation or an n-gram model to favour.",
    ),
    rules,
)
searching = group(
    click.option(
        "--sensitivity",
        type=float,
        metavar="0..1",
        help="Accept a command whose confidence is at least 1 minus this; 1 forces a choice. [default: 0.5]",
    ),
    click.option("--beam", type=float, help="Wider is slower and surer."),
    click.option("--max-active", type=int, metavar="N", help="The most paths kept in each frame."),
    click.option("--acoustic-scale", type=float, help="The weight of the sound against the grammar."),
)


def open_recognizer(
    grammar: str, favour: str | None = None, words: str | None = None, transitions: str | None = None, **options: Any
) -> Recognizer:
    from wfst_asr.graph.graph import Graph
    from wfst_asr.recognizer.recognizer import Recognizer

    source = Graph.from_fst(grammar, words, transitions) if words or transitions else grammar
    return Recognizer(source, favour=Path(favour) if favour else (), **options)


def start_opening(model: str | None) -> None:
    """onnxruntime opens the default network without the interpreter's lock, so that can go on beside the imports."""
    from wfst_asr.acoustic.neural import NeuralScorer
    from wfst_asr.model.builtin import DEFAULT, neural_model

    def open_network() -> None:
        with suppress(AsrError):  # the main thread meets the same error, and reports it
            _ = cast(NeuralScorer, neural_model().scorer).sessions

    if model in (None, DEFAULT):
        threading.Thread(target=open_network).start()


def prepare_to_last() -> None:
    """A process that lasts collects garbage often, and need not look at its imports each time."""
    gc.collect()
    gc.freeze()


def print_json(value: object) -> None:
    click.echo(json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace"))

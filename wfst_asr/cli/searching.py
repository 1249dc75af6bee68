"""Commands that find keywords in recordings."""

from __future__ import annotations

import logging
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wfst_asr.cli import options
from wfst_asr.cli.decoding import recordings_in
from wfst_asr.errors import AudioError

if TYPE_CHECKING:
    from wfst_asr.io.audio import Audio
    from wfst_asr.keywords.finder import Hit
    from wfst_asr.keywords.index import Passage

log = logging.getLogger("wfst_asr")


@click.command()
@click.argument("keywords")
@click.argument("audio", nargs=-1, required=True)
@options.as_json
@click.option("--sensitivity", default=0.5, metavar="0..1", help="Higher finds more, and errs more.  [default: 0.5]")
@click.option("--live", is_flag=True, help="AUDIO is - or a pipe of WAV or raw 16-bit PCM. Print hits as they come.")
@click.option("--rate", default=16_000, show_default=True, help="With --live: the sample rate of raw PCM.")
@options.model
@options.lexicon
def search(keywords: str, audio: tuple[str, ...], as_json: bool, live: bool, rate: int, **settings: Any) -> None:
    """Find words and phrases in recordings, folders, or an index.

    KEYWORDS is a file with one on each line, or else one phrase. Prints "<id> <start> <end> <confidence> <keyword>".
    """
    from wfst_asr.keywords.search import KeywordSearch

    def show(hits: Iterable[Hit]) -> None:
        for hit in hits:
            if as_json:
                options.print_json(asdict(hit))
            else:
                click.echo(
                    f"{hit.id} {hit.start:.2f} {hit.end:.2f} {hit.confidence:.2f} {hit.keyword}".encode(
                        errors="surrogateescape"
                    )
                )

    is_file = os.path.exists(keywords) and not os.path.isdir(keywords)
    is_file |= bool(re.search(r"^[.~]*/|\.(txt|lst|list|csv|kws)$", keywords, re.IGNORECASE))
    finder, failed = KeywordSearch(Path(keywords) if is_file else [keywords], **settings), list[str]()
    if live:
        from wfst_asr.io.pcm import piped_blocks

        if len(audio) > 1:
            raise click.UsageError("--live takes one source")
        stream = finder.stream(name="stdin" if audio[0] == "-" else Path(audio[0]).stem)
        with suppress(KeyboardInterrupt):
            for block in piped_blocks(click.open_file(audio[0], "rb"), finder.model.scorer.rate, raw_rate=rate):
                show(stream.feed(block))
        show(stream.finish())
        return
    for passage in _heard(audio, lambda source, name: finder.passages(source, name=name), "Searching", failed):
        show(finder.hits(passage))
    sys.exit(2 * bool(failed))


@click.command()
@click.argument("audio", nargs=-1, required=True)
@click.option("--output", "-o", required=True, metavar="INDEX", help="Where to write it.")
@options.overwrite
@options.model
def index(audio: tuple[str, ...], output: str, model: str | None) -> None:
    """Hear recordings once, so that each later search of them is quick."""
    from wfst_asr.io.outputs import check_output
    from wfst_asr.keywords.index import FORMAT, write_index
    from wfst_asr.keywords.indexer import Indexer
    from wfst_asr.keywords.search import model_of_phones

    check_output(output, FORMAT.files)
    chosen, failed = model_of_phones(model), list[str]()
    write_index(_heard(audio, Indexer(chosen).passages, "Indexing", failed), output, chosen)
    sys.exit(2 * bool(failed))


def _heard(
    audio: tuple[str, ...], hear: Callable[[Audio, str], Iterator[Passage]], job: str, failed: list[str]
) -> Iterator[Passage]:
    """A bad file is reported and added to `failed`, and the others are still heard."""
    from wfst_asr.progress import bar

    names, sources = recordings_in(audio)
    with bar(job, len(sources)) as advance:
        for name, source in zip(names, sources, strict=True):
            try:
                yield from hear(source, name)
            except AudioError as error:
                log.error("%s", error)
                failed.append(name)
            advance()
    if len(failed) == len(sources):  # so that no index is replaced by an empty one
        sys.exit(2)


COMMANDS = search, index

"""Commands that recognise files, and mark the results."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from wfst_asr.cli import options
from wfst_asr.errors import AsrError, AudioError, Place, some_of

if TYPE_CHECKING:
    from wfst_asr.io.audio import Audio
    from wfst_asr.result import Result

log = logging.getLogger("wfst_asr")


@click.command()
@click.argument("grammar")
@click.argument("audio", nargs=-1, required=True)
@options.as_json
@click.option(
    "--format",
    "layout",
    type=click.Choice(["text", "written", "json", "ctm", "srt", "vtt"]),
    default="text",
    help="What to print.",
)
@click.option(
    "--nbest",
    default=0,
    type=click.IntRange(0, 1_000),
    metavar="N",
    help="Add the N best distinct readings to the JSON.",
)
@click.option("--words", metavar="FILE", help="For an HCLG.fst: its words.  [default: the words.txt beside it]")
@click.option("--transitions", metavar="final.mdl", help="For an HCLG.fst whose labels are Kaldi's transition ids.")
@options.workers
@options.compiling
@options.searching
def decode(
    grammar: str,
    audio: tuple[str, ...],
    as_json: bool,
    layout: str,
    nbest: int,
    jobs: int,
    scheduler: str | None,
    **settings: Any,
) -> None:
    """Recognise files, folders, or - for stdin.

    Prints "<id> <text>" for each. A .npy, .ark or .scp file is taken as scores from a model of your own.
    """
    options.start_opening(settings["model"])
    from wfst_asr.io.kaldi import is_archive, read_archive
    from wfst_asr.progress import bar
    from wfst_asr.recognizer.batch import decode_all
    from wfst_asr.workers import open_workers

    layout, archives = "json" if as_json or (nbest and layout == "text") else layout, list(filter(is_archive, audio))
    names, files = recordings_in(tuple(one for one in audio if one not in archives))
    if layout in ("srt", "vtt") and (len(names) > 1 or archives):
        raise AsrError("subtitles are for one recording at a time")
    if scheduler:
        grammar, settings = (
            _absolute(grammar),
            {name: _absolute(value) if name in _PATH_OPTIONS else value for name, value in settings.items()},
        )

    def sources() -> Iterator[Audio]:
        """An archive is read as it is decoded, so its keys come late."""
        yield from files
        for key, scores in chain.from_iterable(map(read_archive, archives)):
            names.append(key)
            yield scores

    failed = False
    with open_workers(jobs, scheduler) as workers:
        results = decode_all(partial(options.open_recognizer, grammar, **settings), sources(), workers, nbest=nbest)
        with bar("Decoding", len(files)) as advance:
            for number, result in enumerate(results):
                _print(names[number], result, layout)
                failed |= result.status == "error"
                advance()
    sys.exit(2 * failed)


_PATH_OPTIONS = ("model", "lexicon", "g2p", "favour", "slots", "words", "transitions")


def _absolute(value: Any) -> Any:
    """A cluster's workers have their own working folders."""
    from wfst_asr.model.builtin import NAMES
    from wfst_asr.recognizer.sources import DICTATION

    if isinstance(value, dict):
        return {name: _absolute(path) for name, path in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_absolute, value))
    return os.path.abspath(value) if value and value not in (DICTATION, *NAMES) and os.path.exists(value) else value


def recordings_in(audio: tuple[str, ...]) -> tuple[list[str], list[Audio]]:
    from wfst_asr.corpus import name_recordings
    from wfst_asr.io.audio import find_audio

    paths: list[Path] = []
    for path in map(Path, audio):
        found = (find_audio(path) or sorted(path.rglob("*.npy"))) if os.path.isdir(path) else [path]
        if not found:
            raise AudioError("there are no audio files in this folder", Place(str(path)))
        paths += found
    piped = sys.stdin.buffer.read() if "-" in audio else b""
    names = name_recordings([Path("stdin") if str(path) == "-" else path for path in paths])
    return names, [piped if str(path) == "-" else path for path in paths]


def _print(name: str, result: Result, layout: str) -> None:
    from wfst_asr.io import ctm, subtitles

    if result.error:
        log.error("%s", result.error.replace("audio: ", "stdin: ", name == "stdin"))
    elif not result.ok and layout != "json":
        log.info("%s: %s", name, result.summary)
    match layout:
        case "json":
            options.print_json({"id": name} | result.to_json())
        case "text" | "written":
            click.echo(f"{name} {getattr(result, layout)}".rstrip().encode(errors="surrogateescape"))
        case "ctm":
            click.echo(ctm.to_ctm(name, result.words), nl=False)
        case _:
            click.echo((subtitles.to_srt if layout == "srt" else subtitles.to_vtt)(result.words), nl=False)


@click.command()
@click.argument("reference")
@click.argument("hypothesis")
@options.as_json
def score(reference: str, hypothesis: str, as_json: bool) -> None:
    """Word error rate, from two files of "<id> <text>".

    Case and punctuation are ignored. HYPOTHESIS may be - for stdin.
    """
    import jiwer

    from wfst_asr.io.tables import read_table
    from wfst_asr.text.words import plain_words, word_key

    truth, heard = read_table(reference), read_table(hypothesis)
    if extra := [name for name in heard if name not in truth]:
        raise AsrError(
            f"it lacks the ids {some_of(extra, 5)} of {hypothesis}; its own are {some_of(truth, 3) or 'none'}",
            Place(reference),
        )
    if missing := [name for name in truth if name not in heard]:
        log.warning("%d utterance(s) have no hypothesis, and count as deleted: %s", len(missing), some_of(missing, 5))
    said, found = (
        [" ".join(map(word_key, plain_words(table.get(name, "")))) for name in truth] for table in (truth, heard)
    )
    if not any(said):
        raise AsrError("the reference holds no words", Place(reference))
    marks = jiwer.process_words(said, found)
    counts = {name: getattr(marks, name) for name in ("substitutions", "deletions", "insertions")}
    words, wrong = (
        marks.hits + marks.substitutions + marks.deletions,
        sum(one != other for one, other in zip(said, found, strict=True)),
    )
    if as_json:
        options.print_json(
            {"wer": marks.wer, "words": words, **counts, "utterances": len(said), "wrong_utterances": wrong}
        )
    else:
        detail = ", ".join(f"{count} {name}" for name, count in counts.items())
        click.echo(f"WER {marks.wer:.2%} ({detail} in {words} words); {wrong} of {len(said)} utterances wrong")


@click.command()
@click.argument("words")
@click.argument("audio", nargs=-1, required=True)
@click.option(
    "--by", type=click.Choice(["forward", "viterbi"]), default="forward", help="Sum over all paths, or take the best."
)
@options.as_json
@options.model
@options.lexicon
def rank(
    words: str,
    audio: tuple[str, ...],
    by: Literal["forward", "viterbi"],
    as_json: bool,
    model: str | None,
    lexicon: tuple[str, ...],
) -> None:
    """Isolated words: rank the lines of WORDS for each recording."""
    from wfst_asr.io.files import read_text
    from wfst_asr.model.builtin import load_model
    from wfst_asr.recognizer.isolated import WordRanker
    from wfst_asr.recognizer.vocabulary import Vocabulary, read_lexicons
    from wfst_asr.text.lines import read_entries

    entries, notes = read_entries(read_text(words), words)
    for note in notes:
        log.warning("%s", note)
    listed = [entry.spoken for entry in entries if entry.spoken]
    ranker = WordRanker(listed, load_model(model), Vocabulary(read_lexicons(lexicon)))
    for name, ranked in _each_recording(audio, partial(ranker.rank, by=by)):
        if as_json:
            options.print_json({"id": name, "ranking": [entry._asdict() for entry in ranked]})
        else:
            click.echo(" ".join([name, *(entry.word for entry in ranked[:1])]))


@click.command()
@click.argument("audio", nargs=-1, required=True)
@click.option("--words", "grammar", metavar="GRAMMAR", help="Look the phones up in this grammar, and print words.")
@options.model
@options.lexicon
def phones(audio: tuple[str, ...], grammar: str | None, model: str | None, lexicon: tuple[str, ...]) -> None:
    """Recognise phones with a phone loop."""
    from wfst_asr.model.builtin import load_model
    from wfst_asr.recognizer.isolated import PhoneLoop

    loop = PhoneLoop(load_model(model))
    look_up = grammar and loop.look_up(options.open_recognizer(grammar, model=model, lexicon=lexicon).cascade())
    for name, heard in _each_recording(audio, look_up or loop.phones):
        click.echo(" ".join([name, *heard]))


def _each_recording(audio: tuple[str, ...], hear: Callable[[Audio], list[Any]]) -> Iterator[tuple[str, list[Any]]]:
    """A bad file is reported, and gives exit code 2 once the others are done."""
    failed = False
    for name, source in zip(*recordings_in(audio), strict=True):
        try:
            yield name, hear(source)
        except AudioError as error:
            log.error("%s", error)
            failed = True
    sys.exit(2 * failed)


COMMANDS = decode, score, rank, phones

"""Commands that work on recordings with transcripts."""

from __future__ import annotations

import logging
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from wfst_asr.cli import options
from wfst_asr.errors import AsrError, needs_extra

log = logging.getLogger("wfst_asr")

_corpora = click.argument("corpora", metavar="CORPUS...", nargs=-1, required=True)
_output = options.group(
    click.option("--output", "-o", required=True, metavar="MODEL_DIR", help="The folder for the model."),
    options.overwrite,
)
_NEURAL_OPTIONS = ("base", "encoder", "teacher", "noise", "rooms", "steps", "batch", "device")


@click.command()
@_corpora
@_output
@click.option("--lexicon", metavar="FILE", multiple=True, help="The pronunciations.  [default: the English dictionary]")
@click.option(
    "--units", type=click.Choice(["word", "mono", "di", "tri"]), help="'word' needs no lexicon.  [default: tri]"
)
@click.option(
    "--outputs",
    type=click.Choice(["gaussian", "discrete"]),
    help="Gaussian mixtures, or a codebook.  [default: gaussian]",
)
@click.option("--features", type=click.Choice(["mfcc", "lpc"]), help="[default: mfcc]")
@click.option("--method", type=click.Choice(["viterbi", "baum-welch"]), help="How to re-estimate.  [default: viterbi]")
@click.option("--rate", type=int, metavar="8000|16000", help="[default: by the recordings]")
@click.option(
    "--states", type=int, metavar="N", help="HMM states for each phone.  [default: 3 to 5, by the pace of speech]"
)
@click.option("--tied-states", type=click.IntRange(1), metavar="N", help="[default: by the amount of speech]")
@click.option("--gaussians", type=click.IntRange(1), metavar="N", help="[default: by the amount of speech]")
@click.option("--codebook", type=int, metavar="N", help="Entries for discrete outputs.  [default: 256]")
@click.option("--lda/--no-lda", default=None, help="LDA and MLLT.  [default: from five minutes of speech]")
@click.option(
    "--perturb/--no-perturb",
    default=None,
    help="Learn at 0.9 and 1.1 times the speed too.  [default: up to 10,000 utterances]",
)
@click.option("--denoise/--no-denoise", default=None, help="Suppress steady noise in MFCCs.  [default: on]")
@click.option("--seed", type=click.IntRange(0), default=0, help="The same seed gives the same model.")
@click.option("--neural", is_flag=True, help="Train a network on the states of another model.")
@click.option(
    "--from",
    "base",
    metavar="NAME|DIR",
    help="With --neural: that model. A neural one is fine-tuned, unless --encoder is given.  [default: en-us-gmm]",
)
@click.option(
    "--encoder",
    metavar="NAME|DIR",
    help="With --neural: a Whisper model to tune, or 'large' to keep frozen.  [default: openai/whisper-tiny]",
)
@click.option(
    "--steps",
    type=click.IntRange(1),
    metavar="N",
    help="With --neural: how many batches.  [default: five passes]",
)
@click.option(
    "--batch", type=click.IntRange(2, 3600), metavar="SECONDS", help="With --neural.  [default: 36; 288 on a GPU]"
)
@click.option("--device", metavar="auto|cpu|cuda|...", help="With --neural.  [default: a GPU if there is one]")
@click.option(
    "--teacher",
    metavar="NAME|DIR",
    help="With --neural: 'parakeet' or a Whisper model, to label recordings with no transcript.",
)
@click.option("--noise", metavar="FOLDER", multiple=True, help="With --neural: recordings of noise. Repeatable.")
@click.option("--rooms", metavar="FOLDER", multiple=True, help="With --neural: impulse responses. Repeatable.")
@options.workers
def train(
    corpora: tuple[str, ...],
    output: str,
    lexicon: tuple[str, ...],
    neural: bool,
    jobs: int,
    scheduler: str | None,
    **settings: Any,
) -> None:
    """Train an acoustic model. Run it again after an interruption, and it resumes.

    CORPUS is a folder of audio with a "text" file, or with a .txt or .lab beside each recording; a Kaldi
    data folder; or a LibriSpeech folder.
    """
    from wfst_asr.corpus import read_corpus
    from wfst_asr.model.builtin import load_model
    from wfst_asr.progress import bar
    from wfst_asr.recognizer.vocabulary import Vocabulary, read_lexicons
    from wfst_asr.train import trainer
    from wfst_asr.train.recipe import Recipe
    from wfst_asr.workers import open_workers

    given = {name: value for name, value in settings.items() if value not in (None, ())}
    if stray := [name for name in given if name != "seed" and (name in _NEURAL_OPTIONS) != neural]:
        option = stray[0].replace("base", "from").replace("_", "-")
        raise click.UsageError(f"--{option} {'does not go' if neural else 'goes only'} with --neural")
    corpus, words = read_corpus(*corpora, transcribed="teacher" not in given), read_lexicons(lexicon)
    try:
        with open_workers(jobs, scheduler) as workers:
            if neural:
                with needs_extra("neural"):
                    from wfst_asr.train.neural.recipe import train_neural
                base = load_model(given.pop("base", "en-us-gmm"))
                train_neural(corpus, output, base, Vocabulary(words), workers=workers, progress=bar, **given)
            else:
                trainer.train(
                    corpus, output, words if lexicon else None, Recipe(**given), workers=workers, progress=bar
                )
    finally:
        _name_skipped(corpus.skipped)
    log.info("wrote %s", output)


@click.command()
@_corpora
@_output
@click.option(
    "--model", default="en-us-gmm", show_default=True, metavar="NAME|DIR", help="The Gaussian model to adapt."
)
@options.lexicon
@click.option(
    "--grammar",
    default="dictation",
    show_default=True,
    metavar="GRAMMAR",
    help="What to recognise recordings with if they lack transcripts.",
)
def adapt(corpora: tuple[str, ...], output: str, model: str, lexicon: tuple[str, ...], grammar: str) -> None:
    """Fit a model to one speaker, with or without transcripts."""
    from wfst_asr.corpus import read_corpus
    from wfst_asr.model.builtin import load_model
    from wfst_asr.model.files import check_destination, save_model
    from wfst_asr.recognizer.vocabulary import Vocabulary, read_lexicons
    from wfst_asr.train import adapt as adapting

    corpus, base = read_corpus(*corpora, transcribed=False), load_model(model)
    adapting.check_adaptable(base)
    check_destination(output, adapting.ADAPTED)
    utterances = corpus.utterances
    try:
        if not all(one.words for one in utterances):
            utterances = adapting.transcribe(
                utterances, options.open_recognizer(grammar, model=base, lexicon=lexicon), corpus.skipped
            )
        save_model(
            adapting.adapt(base, utterances, Vocabulary(read_lexicons(lexicon)).pronouncer(base), corpus.skipped),
            output,
        )
    finally:
        _name_skipped(corpus.skipped)
    log.info("wrote %s", output)


@click.command()
@_corpora
@options.as_json
@click.option(
    "--format",
    "layout",
    type=click.Choice(["ctm", "phone-ctm", "json", "textgrid", "srt", "vtt"]),
    default="ctm",
    help="[default: ctm]",
)
@click.option("--output", "-o", metavar="FOLDER", help="Where TextGrids go.")
@options.overwrite
@options.model
@options.lexicon
@options.workers
def align(
    corpora: tuple[str, ...],
    as_json: bool,
    layout: str,
    output: str | None,
    jobs: int,
    scheduler: str | None,
    model: str | None,
    lexicon: tuple[str, ...],
) -> None:
    """Find the times of words and phones. Words that nobody said, and speech that the text lacks, are reported."""
    from wfst_asr.corpus import read_corpus
    from wfst_asr.io.subtitles import to_srt, to_vtt
    from wfst_asr.model.builtin import load_model
    from wfst_asr.progress import bar
    from wfst_asr.recognizer.vocabulary import Vocabulary, read_lexicons
    from wfst_asr.train import timings
    from wfst_asr.train.align import align_all
    from wfst_asr.workers import open_workers

    layout = "json" if as_json else "textgrid" if output and layout == "ctm" else layout
    if (layout == "textgrid") != bool(output):
        raise click.UsageError("TextGrids, and only they, go to a folder given with -o")
    corpus, failed = read_corpus(*corpora), False
    _name_skipped(corpus.skipped)
    if layout in ("srt", "vtt") and len(corpus.utterances) > 1:
        raise AsrError("subtitles are for one recording at a time")
    if any(one.recording for one in corpus.utterances):  # sclite wants each recording's lines together, and in order
        corpus.utterances.sort(key=lambda one: (one.recording, timings.channel_of(one), one.segment or ()))
    with open_workers(jobs, scheduler) as workers, bar("Aligning", len(corpus.utterances)) as advance:
        for found in align_all(corpus.utterances, load_model(model), Vocabulary(read_lexicons(lexicon)), workers):
            name, failed = found.utterance.id, failed or bool(found.error)
            if found.error or found.flag:
                log.log(logging.ERROR if found.error else logging.WARNING, "%s: %s", name, found.error or found.flag)
            for note in () if found.flag else timings.notes(found):
                log.warning("%s: %s", name, note)
            if layout == "json":
                options.print_json(timings.to_json(found))
            elif layout in ("srt", "vtt"):
                click.echo((to_srt if layout == "srt" else to_vtt)(timings.written_words(found)), nl=False)
            elif not output:
                click.echo(timings.to_ctm(found, phones=layout == "phone-ctm"), nl=False)
            elif found.words:
                try:
                    timings.write_textgrid(found, Path(output))
                except AsrError as error:
                    log.error("%s", error)
                    failed = True
            advance()
    sys.exit(2 * failed)


def _name_skipped(skipped: Mapping[str, str]) -> None:
    for name, why in skipped.items():
        log.warning("skipped %s: %s", name, why)


COMMANDS = train, adapt, align

"""The `lm` commands. MODEL is an ARPA file, a Sphinx trie, or "dictation"."""

from __future__ import annotations

import logging
import math
from typing import TYPE_CHECKING, Any

import click

from wfst_asr.cli import options
from wfst_asr.errors import LanguageModelError

if TYPE_CHECKING:
    from wfst_asr.lm.model import NGramModel
    from wfst_asr.lm.text import Text

log = logging.getLogger("wfst_asr")

_output = options.group(
    click.option(
        "--output", "-o", required=True, metavar="OUT.arpa", help="Compressed if it ends in .gz, .bz2 or .xz."
    ),
    options.overwrite,
)


@click.group()
def lm() -> None:
    """Train, prune, mix and measure n-gram models.

    MODEL is an ARPA file, a Sphinx trie, or "dictation". TEXT has one sentence a line, and may be - for stdin.
    """


@lm.command()
@click.argument("text", nargs=-1, required=True)
@_output
@click.option("--order", default=3, show_default=True, help="The longest n-gram.")
@click.option(
    "--smoothing",
    type=click.Choice(["kneser-ney", "witten-bell", "mix", "none"]),
    help="'none' is relative frequency.  [default: kneser-ney]",
)
@click.option("--weights", metavar="C1,C2,…", help="The mix's weights, unigram first.")
@click.option("--held-out", metavar="TEXT", help="Fit the mix's weights on this text.")
def train(
    text: tuple[str, ...], output: str, order: int, smoothing: Any, weights: str | None, held_out: str | None
) -> None:
    """Train a model from text."""
    from wfst_asr.lm.estimate import fit_mix_weights, train_ngrams

    try:
        shares = [float(weight) for weight in weights.split(",")] if weights else None
    except ValueError:
        raise click.BadParameter("write them as 0.1,0.3,0.6", param_hint="--weights") from None
    if weights and held_out:
        raise click.UsageError("give --weights or --held-out, not both")
    sentences = _text(*text)
    if held_out:
        shares = fit_mix_weights(sentences, _text(held_out), order)
        log.info("fitted weights: %s", ",".join(f"{share:.4f}" for share in shares))
    _write(train_ngrams(sentences, order, smoothing or ("mix" if shares else "kneser-ney"), shares), output)


@lm.command()
@click.argument("model")
@_output
@click.option(
    "--threshold",
    type=click.FloatRange(0),
    help="The least rise in perplexity that an n-gram must prevent.  [default: 1e-7]",
)
@click.option("--size", type=click.IntRange(1), metavar="N", help="Keep at most N n-grams.")
def prune(model: str, output: str, threshold: float | None, size: int | None) -> None:
    """Shrink a model by relative entropy."""
    from wfst_asr.lm import edit

    _write(
        edit.prune(_model(model), threshold=(0.0 if size else 1e-7) if threshold is None else threshold, size=size),
        output,
    )


@lm.command()
@click.argument("model")
@_output
@click.option("--base", default="dictation", show_default=True, metavar="MODEL", help="The model to mix with.")
@click.option("--weight", default=0.5, show_default=True, help="The share of MODEL.")
def mix(model: str, output: str, base: str, weight: float) -> None:
    """Mix a domain model with a general one."""
    from wfst_asr.lm import edit

    _write(edit.mix(_model(base), _model(model), weight), output)


@lm.command()
@click.argument("model")
@click.argument("text")
@options.as_json
def perplexity(model: str, text: str, as_json: bool) -> None:
    """Measure how well a model predicts a text. Unknown words are counted and left out."""
    from wfst_asr.lm import text as texts

    found = texts.perplexity(_model(model), _text(text))
    if as_json:
        options.print_json(found._asdict() | ({"perplexity": None} if math.isinf(found.perplexity) else {}))
    else:
        click.echo(
            f"perplexity {found.perplexity:.2f} "
            f"({found.words} words, {found.sentences} sentences, {found.unknown} unknown words)"
        )


def _model(name: str) -> NGramModel:
    from wfst_asr.lm.read import read_language_model
    from wfst_asr.recognizer.english import english_ngrams

    return english_ngrams() if name == "dictation" else read_language_model(name)


def _text(*paths: str) -> Text:
    from wfst_asr.io.files import read_text
    from wfst_asr.lm.text import Text

    return Text.from_sentences(line for path in paths for line in read_text(path, LanguageModelError).split("\n"))


def _write(model: NGramModel, path: str) -> None:
    from wfst_asr.lm.arpa import write_arpa

    write_arpa(model, path)
    log.info("wrote %s n-grams over %s words", f"{model.size:,}", f"{len(model.words) - 4:,}")


COMMANDS = (lm,)

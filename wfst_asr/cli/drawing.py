"""The `draw` command."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wfst_asr.cli import options
from wfst_asr.errors import AsrError, needs_pynini

if TYPE_CHECKING:
    from wfst_asr.recognizer.recognizer import Recognizer

_LONGEST_SPECTROGRAM = 120


@click.command()
@click.argument("grammar")
@click.argument("audio", required=False)
@click.option(
    "--stage",
    type=click.Choice(["H", "C", "L", "G", "LG", "CLG", "HCLG"], case_sensitive=False),
    help="Which transducer.  [default: G]",
)
@click.option("--lattice", is_flag=True, help="Draw the recording's lattice, not its spectrogram.")
@click.option(
    "--output",
    "-o",
    metavar="FILE",
    help="A .dot, .svg, .png, .pdf or OpenFst .fst file. By default, Graphviz source on stdout.",
)
@options.overwrite
@options.compiling
def draw(
    grammar: str, audio: str | None, stage: str | None, lattice: bool, output: str | None, **settings: Any
) -> None:
    """Draw a transducer or, given AUDIO, a spectrogram with its words."""
    if (audio and stage) or (lattice and not audio):
        raise click.UsageError("--stage goes without AUDIO, and --lattice with it")
    recognizer = options.open_recognizer(grammar, **settings)
    if audio and not lattice:
        _spectrogram(recognizer, audio, output)
        return
    with needs_pynini():
        import pynini

    from wfst_asr.fst.draw import to_dot, write_drawing
    from wfst_asr.fst.openfst import to_fst

    if audio:
        fst = recognizer.lattice(audio).to_fst()
        if not (output or "").lower().endswith(".fst"):  # one path for each reading, without its many timings
            fst = (
                pynini.determinize(fst.rmepsilon(), weight=recognizer.task.searcher.options.lattice_beam)
                .minimize()
                .push(remove_total_weight=True)
            )
    elif (stage or "").upper() == "HCLG" and not recognizer.has_stages:
        if recognizer.graph.parts:
            raise AsrError("this graph calls others; draw it from its grammar")
        fst = to_fst(recognizer.graph.network.transducer(), None, recognizer.graph.words)
    else:
        fst = recognizer.cascade().fst((stage or "G").upper())
    if output:
        write_drawing(fst, output)
    else:
        click.echo(to_dot(fst), nl=False)


def _spectrogram(recognizer: Recognizer, audio: str, output: str | None) -> None:
    import librosa
    import numpy as np

    from wfst_asr.features.logmel import RATE
    from wfst_asr.io.audio import Segment, read_audio
    from wfst_asr.io.pictures import PICTURES, new_figure, save_figure

    if not output or Path(output).suffix.lower() not in PICTURES:
        raise click.UsageError("a spectrogram needs -o with a .png, .svg or .pdf file")
    samples = read_audio(audio, RATE, segment=Segment(0, _LONGEST_SPECTROGRAM + 1))
    if not 0.03 < (seconds := len(samples) / RATE) <= _LONGEST_SPECTROGRAM:
        raise AsrError(f"a spectrogram needs from 0.03 to the limit of {_LONGEST_SPECTROGRAM} seconds of audio")
    result, hop = recognizer.decode(samples, rate=RATE), RATE // 100
    powers = librosa.feature.melspectrogram(y=samples, sr=RATE, n_fft=400, hop_length=hop, n_mels=80)
    figure = new_figure(max(8, 2.2 * seconds), 3.4)
    axes, decibels = figure.subplots(), librosa.power_to_db(powers, ref=np.max, top_db=70)
    librosa.display.specshow(decibels, sr=RATE, hop_length=hop, x_axis="s", y_axis="mel", ax=axes, cmap="magma")
    axes.set(xlabel="seconds", title="" if result.ok else result.status)
    for word in result.words:
        axes.vlines([word.start, word.end], 0, RATE / 2, color="white", linewidth=0.7)
        axes.text((word.start + word.end) / 2, 0.54 * RATE, word.word, ha="center", parse_math=False)
    save_figure(figure, output)


COMMANDS = (draw,)

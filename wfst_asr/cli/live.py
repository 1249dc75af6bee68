"""The `listen` command."""

from __future__ import annotations

import logging
import os
import queue
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wfst_asr.cli import options
from wfst_asr.errors import AudioError

if TYPE_CHECKING:
    from wfst_asr.arrays import Array
    from wfst_asr.result import Result

log = logging.getLogger("wfst_asr")


@click.command()
@click.argument("grammar")
@click.option(
    "--input",
    "source",
    metavar="FILE|-",
    help="A recording, a .raw file, or - for WAV or raw 16-bit PCM on stdin.  [default: the microphone]",
)
@click.option("--rate", type=int, help="The sample rate of raw audio.  [default: 16000; for mulaw and alaw, 8000]")
@click.option("--encoding", type=click.Choice(["pcm16", "mulaw", "alaw"]), default="pcm16", help="Of raw audio.")
@click.option("--device", help="The microphone, by number or by part of its name.")
@click.option(
    "--pause", type=float, metavar="SECONDS", help="The silence that ends a command that could go on.  [default: 0.5]"
)
@click.option("--no-input", type=float, metavar="SECONDS", help="Report no-speech after this long without any.")
@click.option(
    "--max-length", default=20.0, show_default=True, metavar="SECONDS", help="End an utterance of this length."
)
@click.option("--delay", type=float, metavar="SECONDS", help="Force partial words to settle within this time.")
@options.as_json
@options.compiling
@options.searching
def listen(
    grammar: str, source: str | None, device: str | None, as_json: bool, delay: float | None, **settings: Any
) -> None:
    """Recognise live speech until Ctrl-C.

    Prints "<start> <end> <text>" for each utterance, in seconds from the start of the stream.
    """
    from wfst_asr.io.audio import audio_blocks
    from wfst_asr.io.pcm import piped_blocks
    from wfst_asr.search.endpoints import Endpointing

    timeouts = {
        "extensible": settings.pop("pause"),
        "no_input": settings.pop("no_input"),
        "max_length": settings.pop("max_length"),
    }
    endpointing = Endpointing(**{name: seconds for name, seconds in timeouts.items() if seconds is not None})
    encoding, rate = settings.pop("encoding"), settings.pop("rate")
    rate = (16_000 if encoding == "pcm16" else 8_000) if rate is None else rate
    recognizer = options.open_recognizer(grammar, **settings)
    recognizer.warm_up()
    options.prepare_to_last()
    own_rate, count = recognizer.model.scorer.rate, 0
    stream = recognizer.stream(endpointing=endpointing, delay=delay)
    if source == "-" or (source and (Path(source).is_fifo() or _is_raw(source))):
        blocks = piped_blocks(click.open_file(source, "rb"), own_rate, raw_rate=rate, encoding=encoding)
    else:
        blocks = audio_blocks(source, own_rate) if source else _microphone(own_rate, device)

    def show(results: list[Result], partial: str) -> None:
        nonlocal count
        if sys.stderr.isatty():
            click.echo("\r\x1b[K", err=True, nl=False)
        for result in results:
            count += 1
            if as_json:
                options.print_json({"id": str(count), "start": result.start, "end": result.end} | result.to_json())
            elif result.ok:
                start, end = (
                    (result.words[0].start, result.words[-1].end) if result.words else (result.start, result.end)
                )
                click.echo(f"{start:.2f} {end:.2f} {result.text}")
            else:
                log.info("%.2f %.2f (%s)", result.start, result.end, result.summary)
        if sys.stderr.isatty():
            click.echo(click.style(partial[-(shutil.get_terminal_size().columns - 1) :], dim=True), err=True, nl=False)

    with suppress(KeyboardInterrupt):
        for block in blocks:
            with _Uninterrupted():
                show(stream.feed(block), stream.partial.text if sys.stderr.isatty() else "")
    show(stream.finish(), "")


def _is_raw(path: str) -> bool:
    return path.lower().endswith((".raw", ".pcm")) and os.access(path, os.R_OK) and os.path.isfile(path)


class _Uninterrupted:
    """Holds Ctrl-C back until the block is done, so that the stream is left whole."""

    def __enter__(self) -> None:
        self._pressed: list[int] = []
        self._before = signal.signal(signal.SIGINT, lambda number, _: self._pressed.append(number))

    def __exit__(self, *_: object) -> None:
        signal.signal(signal.SIGINT, self._before)
        if self._pressed:
            raise KeyboardInterrupt


def _microphone(rate: int, device: str | None) -> Iterator[Array]:
    from wfst_asr.io.samples import Converter

    try:
        import sounddevice
    except OSError as cause:
        raise AudioError(
            "the microphone needs the PortAudio library (Debian: libportaudio2); or pipe audio to --input -"
        ) from cause
    heard: queue.Queue[tuple[Array, bool]] = queue.Queue()
    try:
        chosen = int(device) if device and device.isdecimal() else device
        with sounddevice.InputStream(
            device=chosen,
            channels=1,
            callback=lambda block, _count, _time, status: heard.put((block.copy(), status.input_overflow)),
        ) as microphone:
            resample = Converter(round(microphone.samplerate), rate)
            log.info("listening; Ctrl-C stops")
            while microphone.active:
                with suppress(queue.Empty):
                    block, overflowed = heard.get(timeout=0.5)
                    if overflowed:
                        log.warning("some audio from the microphone was lost, because the machine fell behind")
                    yield resample(block)
    except (sounddevice.PortAudioError, ValueError) as cause:
        raise AudioError(f"cannot open a microphone ({cause}); choose one with --device, or use --input") from cause
    raise AudioError("the microphone stopped")


COMMANDS = (listen,)

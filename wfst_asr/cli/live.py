"""Commands that listen: to a microphone, or to a network."""

from __future__ import annotations

import gc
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
    from wfst_asr.recognizer.recognizer import Recognizer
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
@click.option("--rate", default=16_000, show_default=True, help="The sample rate of raw PCM.")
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
    grammar: str, source: str | None, rate: int, device: str | None, as_json: bool, delay: float | None, **settings: Any
) -> None:
    """Recognise live speech until Ctrl-C.

    Prints "<start> <end> <text>" for each utterance, in seconds from the start of the stream.
    """
    from wfst_asr.io.audio import audio_blocks
    from wfst_asr.io.pcm import piped_blocks
    from wfst_asr.recognizer.live.endpoints import Endpointing

    timeouts = {
        "extensible": settings.pop("pause"),
        "no_input": settings.pop("no_input"),
        "max_length": settings.pop("max_length"),
    }
    endpointing = Endpointing(**{name: seconds for name, seconds in timeouts.items() if seconds is not None})
    recognizer = _ready_to_last(grammar, settings)
    own_rate, count = recognizer.model.scorer.rate, 0
    stream = recognizer.stream(endpointing=endpointing, delay=delay)
    if source == "-" or (source and (Path(source).is_fifo() or _is_raw(source))):
        blocks = piped_blocks(click.open_file(source, "rb"), own_rate, raw_rate=rate)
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


def _ready_to_last(grammar: str, settings: dict[str, Any]) -> Recognizer:
    """Start-up collects garbage rarely. A process that lasts must do it often, and need not look at its imports."""
    recognizer = options.open_recognizer(grammar, **settings)
    recognizer.warm_up()
    gc.collect()
    gc.freeze()
    gc.set_threshold(700)
    return recognizer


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


@click.command()
@click.argument("grammar")
@click.option(
    "--protocol",
    type=click.Choice(["vosk", "wyoming"]),
    default="vosk",
    show_default=True,
    help="vosk-server's WebSocket, or Home Assistant's.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    envvar="WFST_ASR_PORT",
    show_envvar=True,
    help="[default: 2700, or 10300 for wyoming]",
)
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Any address but loopback needs --token or --no-auth."
)
@click.option(
    "--token",
    envvar="WFST_ASR_TOKEN",
    show_envvar=True,
    help="What clients must send, as ?token=… or as a bearer token.",
)
@click.option("--no-auth", is_flag=True, help="Serve anyone who can reach the port.")
@click.option("--allow-origin", multiple=True, metavar="URL", help="Let pages from this origin connect. Repeatable.")
@click.option("--rate", default=8_000, show_default=True, help="The sample rate of vosk clients that do not say.")
@click.option("--partials/--no-partials", default=True, help="Without them, vosk clients see only accepted text.")
@click.option("--max-connections", default=64, type=click.IntRange(1), show_default=True, help="More are turned away.")
@click.option(
    "--idle-timeout",
    default=60.0,
    type=click.FloatRange(0, min_open=True),
    show_default=True,
    metavar="SECONDS",
    help="Drop a silent client.",
)
@options.compiling
@options.searching
def serve(grammar: str, protocol: str, port: int | None, **settings: Any) -> None:
    """Serve recognition over the network, with a page for trying grammars."""
    import asyncio
    from dataclasses import fields

    from wfst_asr.server import vosk, wyoming
    from wfst_asr.server.policy import Policy

    policy = Policy(**{field.name: settings.pop(field.name) for field in fields(Policy)})
    policy.check(has_tokens=protocol == "vosk")
    rate, partials = settings.pop("rate"), settings.pop("partials")
    recognizer = _ready_to_last(grammar, settings)
    if protocol == "vosk":
        server = vosk.serving(
            recognizer, policy, 2700 if port is None else port, rate, _editable_text(grammar), partials=partials
        )
    else:
        server = wyoming.serving(
            recognizer, policy, 10300 if port is None else port, settings["language"] or recognizer.language
        )

    async def run() -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        async with server as address:
            log.info("listening on %s", address)
            await stop.wait()

    asyncio.run(run())


def _editable_text(grammar: str) -> str:
    """What the page starts with: the served grammar, if it is short text."""
    from wfst_asr.errors import AsrError
    from wfst_asr.grammar.source import read_source
    from wfst_asr.lm.read import is_language_model
    from wfst_asr.server.compiling import MOST_CHARACTERS

    with suppress(AsrError):
        if os.path.isfile(grammar) and os.path.getsize(grammar) <= MOST_CHARACTERS and not is_language_model(grammar):
            return read_source(Path(grammar))
    return ""


COMMANDS = listen, serve

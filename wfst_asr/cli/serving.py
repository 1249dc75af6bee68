"""The `serve` command."""

from __future__ import annotations

import logging
import re
import signal
from contextlib import ExitStack
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import click

from wfst_asr.cli import options

log = logging.getLogger("wfst_asr")

_FALLBACK = "the fallback"


def _named(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    pairs = [re.fullmatch(r"([\w.-]+)=(.+)", "dictation=dictation" if one == "dictation" else one) for one in values]
    named = {pair[1]: pair[2] for pair in pairs if pair}
    if not all(pairs):
        raise click.BadParameter("write it as NAME=FILE, with letters, digits, '-', '_' or '.' in the name")
    if len(named) < len(values) or "default" in named:
        raise click.BadParameter("each needs a name of its own, and 'default' is the main grammar's")
    return named


@click.command()
@click.argument("grammar")
@click.option(
    "--grammar",
    "named",
    metavar="NAME=FILE",
    multiple=True,
    callback=_named,
    help="Another grammar, or dictation, that clients can pick by name. Repeatable.",
)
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
@click.option("--max-connections", default=500, type=click.IntRange(1), show_default=True, help="More are turned away.")
@click.option(
    "--idle-timeout",
    default=60.0,
    type=click.FloatRange(0, min_open=True),
    show_default=True,
    metavar="SECONDS",
    help="Drop a silent client.",
)
@click.option(
    "--client-memory",
    default=800,
    type=click.IntRange(1),
    show_default=True,
    metavar="MB",
    help="For all clients' grammars, lists and files together.",
)
@click.option("--log-words", is_flag=True, help="Put what was said in the log.")
@click.option("--save-audio", type=click.Path(path_type=Path), metavar="DIR", help="Keep each utterance as a WAV file.")
@click.option(
    "--home-assistant",
    metavar="URL",
    help="With the grammar home-assistant: follow its names. Set HOME_ASSISTANT_TOKEN.",
)
@click.option(
    "--custom-sentences",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="With the grammar home-assistant: add these.",
)
@click.option("--fallback", type=click.Choice(["dictation"]), help="For wyoming: transcribe speech that is no command.")
@click.option(
    "--zeroconf", is_flag=False, flag_value="wfst-asr", metavar="[NAME]", help="For wyoming: announce the server."
)
@options.compiling
@options.searching
def serve(grammar: str, named: dict[str, str], protocol: str, port: int | None, **settings: Any) -> None:
    """Serve recognition over the network, with a page for writing grammars.

    A grammar, list or lexicon that changes on disk is compiled again. Each --slot fills the grammars that have
    its rule. --wake and --rule apply to the main grammar only.
    """
    import asyncio

    from wfst_asr.grammar.read import HOME_ASSISTANT
    from wfst_asr.server import vosk, wyoming
    from wfst_asr.server.access import Access
    from wfst_asr.server.home_assistant.grammars import HomeGrammars
    from wfst_asr.server.logs import unblocking_log
    from wfst_asr.server.served import DEFAULT, GrammarFiles, Served
    from wfst_asr.server.service import Service

    def taken(*names: str) -> dict[str, Any]:
        return {name: settings.pop(name) for name in names if name in settings}

    access = Access(**taken(*(field.name for field in fields(Access))))
    access.check(has_tokens=protocol == "vosk")
    for_wyoming, of_home = taken("fallback", "zeroconf"), taken("home_assistant", "custom_sentences")
    if any(for_wyoming.values()) and protocol != "wyoming":
        raise click.UsageError("--fallback and --zeroconf go only with --protocol wyoming")
    if any(of_home.values()) and grammar != HOME_ASSISTANT:
        raise click.UsageError(f"--home-assistant and --custom-sentences go only with the grammar {HOME_ASSISTANT}")
    if for_wyoming["fallback"]:
        named, for_wyoming["fallback"] = named | {_FALLBACK: "dictation"}, _FALLBACK
    for_vosk, recording = taken("rate", "partials"), taken("log_words", "save_audio")
    main = GrammarFiles(grammar, **taken(*(field.name for field in fields(GrammarFiles))), options=settings)
    others = {name: replace(main, source=source, rules=(), wake="") for name, source in named.items()}
    served = (
        HomeGrammars(main, others, *of_home.values())
        if grammar == HOME_ASSISTANT
        else Served({DEFAULT: main, **others})
    )
    service = Service(served, access, **recording)
    options.prepare_to_last()
    if protocol == "vosk":
        server = vosk.serving(service, 2700 if port is None else port, **for_vosk)
    else:
        server = wyoming.serving(service, 10300 if port is None else port, **for_wyoming)

    async def run() -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        async with server as address:
            log.info("listening on %s", address)
            if protocol == "vosk":
                page = re.sub(r"^ws://(0\.0\.0\.0|\[::\])", "ws://localhost", address).replace("ws", "http", 1)
                log.info("the page is at %s/%s", page, "?token=YOUR-TOKEN" * bool(access.token))
            lasting.enter_context(unblocking_log())
            await stop.wait()

    with ExitStack() as lasting:
        asyncio.run(run())


COMMANDS = (serve,)

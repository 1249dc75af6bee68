"""The commands under `wfst-asr models`."""

from __future__ import annotations

import logging

import click

log = logging.getLogger("wfst_asr")

_name = click.argument("name", metavar="large|parakeet")


@click.group()
def models() -> None:
    """Download large models, list them and remove them."""


@models.command()
@_name
def get(name: str) -> None:
    """Download a model from Hugging Face, and print its folder. If it is interrupted, run it again."""
    from wfst_asr.download.fetching import get_model

    click.echo(get_model(name))


@models.command("list")
def list_() -> None:
    """Show each model, and whether it is here."""
    from wfst_asr.acoustic.downloads import DOWNLOADS, home_of
    from wfst_asr.download.fetching import is_downloaded, unfinished_bytes
    from wfst_asr.model.builtin import BUILT_IN

    rows = [(name, purpose, "built in") for name, purpose in BUILT_IN.items()]
    for name, one in DOWNLOADS.items():
        missing = "not downloaded: {:,} MB to fetch, {:,} MB to keep".format(*one.megabytes)
        if home_of(name).exists():
            missing = f"damaged: run 'wfst-asr models get {name}'"
        elif megabytes := unfinished_bytes(name) // 10**6:
            missing += f"; an unfinished download holds {megabytes:,} MB"
        rows.append((name, one.purpose, str(home_of(name)) if is_downloaded(name) else missing))
    for name, purpose, state in rows:
        click.echo(f"{name:<11}{purpose:<{2 + max(len(row[1]) for row in rows)}}{state}")


@models.command()
@_name
def remove(name: str) -> None:
    """Delete a downloaded model."""
    from wfst_asr.download.fetching import remove_model

    log.info("removed %s" if remove_model(name) else "%s was not downloaded", name)


COMMANDS = [models]

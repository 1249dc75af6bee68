"""The `evaluate` command."""

from __future__ import annotations

import json
import logging
import sys
from pathlib import Path
from typing import Any

import click

from wfst_asr.cli import options
from wfst_asr.errors import AudioError, GrammarError

log = logging.getLogger("wfst_asr")

_MOST_LISTED = 50


@click.command()
@click.argument("grammar")
@click.argument("folder")
@options.as_json
@click.option("--output", "-o", metavar="FILE", help="Plot the errors against the sensitivity, as .png, .svg or .pdf.")
@options.overwrite
@click.option("--jobs", "-j", default=1, metavar="N", help="Work on this many files at once.")
@options.compiling
@options.searching
def evaluate(grammar: str, folder: str, as_json: bool, output: str | None, jobs: int, **settings: Any) -> None:
    """Mark a grammar on your own recordings, and see what each sensitivity would do.

    FOLDER has the recordings and labels.jsonl, with a line for each: an "id" with the "intent" or "slots" that it
    should give, a list of such "commands", or "status": "no-match". Transcripts serve too, and are parsed by the
    grammar.
    """
    from wfst_asr.io.pictures import PICTURES, new_figure
    from wfst_asr.progress import bar
    from wfst_asr.recognizer.evaluation import marker, summary
    from wfst_asr.recognizer.labels import read_labelled
    from wfst_asr.workers import open_workers

    if output and Path(output).suffix.lower() not in PICTURES:
        raise click.UsageError("the plot needs a .png, .svg or .pdf file")
    figure = output and new_figure(6.4, 3.6)  # if that cannot be done, say so before the work
    recognizer = options.open_recognizer(grammar, **settings)
    if recognizer.graph.grammar is None:
        raise GrammarError("an n-gram model has no intents to mark; use 'wfst-asr decode' and then 'score'")
    (recordings, skipped), mark, marked = read_labelled(folder, recognizer.graph.grammar), marker(recognizer), []
    for name, why in skipped.items():
        log.warning("skipped %s: %s", name, why)

    def marked_or_reported(recording: Any) -> Any:
        try:
            return mark(recording)
        except AudioError as error:
            return log.error("%s", error)

    with open_workers(jobs) as workers, bar("Decoding", len(recordings)) as advance:
        for one in workers.map(marked_or_reported, recordings):
            marked += [one] * bool(one)
            advance()
    figures = {"sensitivity": recognizer.task.policy.sensitivity} | summary(marked)
    if as_json:
        options.print_json(figures)
    else:
        click.echo(_report(figures))
    if output:
        _plot(figures, figure, output)
    sys.exit(2 * (len(marked) < len(recordings)))


def _report(figures: dict[str, Any]) -> str:
    from wfst_asr.recognizer.labels import MARKS

    def brief(result: dict[str, Any]) -> str:
        keys = "status", "intent", "slots", "text", "commands", "reason", "heard"
        return json.dumps({key: result[key] for key in keys if result.get(key)}, ensure_ascii=False)

    lines = [f"{mark}: {figures[mark]} ({figures[mark] / max(figures['recordings'], 1):.1%})" for mark in MARKS]
    if failures := figures["failures"]:
        lines += ["", "failures:"]
        lines += [
            f"  {one['id']}: expected {brief(one['expected'])}, got {brief(one['got'])}"
            for one in failures[:_MOST_LISTED]
        ]
        lines += [f"  and {len(failures) - _MOST_LISTED} more, which --json lists"] * (len(failures) > _MOST_LISTED)
        lines += [
            "",
            "commonest confusions:",
            *(f"  {one['count']} × {one['expected']} → {one['got']}" for one in figures["confusions"]),
        ]
    columns = "sensitivity", *MARKS
    rows = [columns, *([row[name] for name in columns] for row in figures["sweep"])]
    return "\n".join([*lines, "", *("".join(f"{cell:>15}" for cell in row) for row in rows)])


def _plot(figures: dict[str, Any], figure: Any, output: str) -> None:
    from wfst_asr.io.pictures import save_figure
    from wfst_asr.recognizer.labels import MARKS

    axes, sweep = figure.subplots(), figures["sweep"]
    for mark in MARKS[1:]:
        axes.plot(
            [row["sensitivity"] for row in sweep], [row[mark] for row in sweep], "o-", label=mark.replace("_", " ")
        )
    axes.axvline(figures["sensitivity"], color="grey", linestyle=":", label="in use")
    axes.set(xlabel="sensitivity", ylabel=f"recordings, of {figures['recordings']}")
    axes.yaxis.get_major_locator().set_params(integer=True)
    axes.legend()
    save_figure(figure, output)


COMMANDS = (evaluate,)

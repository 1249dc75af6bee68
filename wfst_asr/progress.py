"""How long jobs say how far they are."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]
"""Takes a job's name and its number of steps, and gives a function to call after each step."""
_SHOWN: list[Callable[[float], None]] = []


@contextmanager
def silent(_name: str, _steps: int) -> Iterator[Callable[[], None]]:
    yield lambda: None


@contextmanager
def bar(name: str, steps: int) -> Iterator[Callable[[], None]]:
    """A progress bar on stderr, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
    )
    shown = progress.Progress(
        *columns,
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    with shown:
        task = shown.add_task(name, total=steps)
        done = 0

        def advance() -> None:
            nonlocal done
            shown.update(task, completed=(done := done + 1))

        _SHOWN.append(lambda share: shown.update(task, completed=done + share))
        try:
            yield advance
        finally:
            _SHOWN.pop()


def within_step(share: float) -> None:
    """Moves the bar on while one long recording is read."""
    for move in _SHOWN[-1:]:
        move(min(share, 0.99))

"""When an utterance is over."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from wfst_asr.errors import AsrError

LONGEST_UTTERANCE = 300.0
_TALK_AFTER = 0.5
"""By this long into further speech, the search knows whether it carries the command on."""


class Standing(Enum):
    """Where the best path stands in the grammar."""

    NO_WORDS = auto()
    WOKEN = auto()
    MID_COMMAND = auto()
    COULD_STOP = auto()
    MUST_STOP = auto()


@dataclass(frozen=True)
class Endpointing:
    """The pause, in seconds, that ends an utterance."""

    complete: float = 0.25
    """After a command that nothing can follow."""
    extensible: float = 0.5
    """After a command that could go on, and in dictation."""
    unfinished: float = 1.5
    """In the middle of a command."""
    woken: float = 4.0
    """After the wake phrase."""
    no_input: float | None = None
    """With no speech for this long, give a `no-speech` result. By default, wait for ever."""
    max_length: float = 20.0
    """End an utterance of this length, pause or no pause."""

    def __post_init__(self) -> None:
        if (
            not all(seconds is None or seconds > 0 for seconds in vars(self).values())
            or not 1 <= self.max_length <= LONGEST_UTTERANCE
        ):
            raise AsrError(
                f"timeouts must be above 0, and the maximum length from 1 to {LONGEST_UTTERANCE:.0f} seconds"
            )

    def reached(self, standing: Standing, since_word: float, since_speech: float) -> bool:
        """`since_word` is the search's pause; `since_speech` is the scorer's, which hears more than the grammar."""
        if standing is Standing.NO_WORDS:
            return since_speech >= self.extensible
        if standing in (Standing.WOKEN, Standing.MID_COMMAND):
            patience = self.woken if standing is Standing.WOKEN else self.unfinished
            return min(since_word, since_speech) >= patience or since_word >= 2 * patience
        pause = self.complete if standing is Standing.MUST_STOP else self.extensible
        return since_word >= pause and (since_speech >= 0.8 * pause or since_word >= pause + _TALK_AFTER)

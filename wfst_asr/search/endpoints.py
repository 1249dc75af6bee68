"""When an utterance is over."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from wfst_asr.errors import AsrError

LONGEST_UTTERANCE = 300.0
_TALK_AFTER = 0.5
"""By this long into further speech, the search knows whether it carries the command on."""


class GrammarState(Enum):
    """Where the best path stands in the grammar."""

    NO_WORDS = auto()
    WOKEN = auto()
    MID_COMMAND = auto()
    COULD_STOP = auto()
    MUST_STOP = auto()


class Pauses(NamedTuple):
    """In seconds."""

    word: float
    speech: float
    speaker: float
    """Since the search's last word; since any speech; and since speech that is clearly more than background."""
    gap: float
    """The real pause between the last word and speech that has followed it, if there was one."""

    def after(self, seconds: float) -> Pauses:
        """If only silence follows."""
        return Pauses(self.word + seconds, self.speech + seconds, self.speaker + seconds, self.gap)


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
    between_keys: float = 3.0
    """After a key that others could follow. VoiceXML calls these three interdigittimeout, termtimeout and termchar."""
    terminator_wait: float | None = None
    """After a key that none can follow. By default it follows the caller's pace, so that a key too many is refused."""
    terminator: str = "#"
    """The key that ends an entry, unless the grammar has it there. Empty for none."""

    def __post_init__(self) -> None:
        if any(vars(self)[name] is None for name in vars(self).keys() - {"no_input", "terminator_wait"}):
            raise AsrError("only no_input and terminator_wait may be None")
        if self.terminator not in ("", *"0123456789*#ABCD"):
            raise AsrError("the terminator must be one key, or empty")
        times = {name: one for name, one in vars(self).items() if not isinstance(one, str | None)}
        if not all(one > 0 or (name == "terminator_wait" and one == 0) for name, one in times.items()):
            raise AsrError("timeouts must be above 0, though terminator_wait may be 0")
        if not 1 <= self.max_length <= LONGEST_UTTERANCE:
            raise AsrError(f"the maximum length must be from 1 to {LONGEST_UTTERANCE:.0f} seconds")

    def reached(self, state: GrammarState, pauses: Pauses) -> bool:
        if state is GrammarState.NO_WORDS:
            return pauses.speech >= self.extensible
        if state in (GrammarState.WOKEN, GrammarState.MID_COMMAND):
            patience = self.woken if state is GrammarState.WOKEN else self.unfinished
            return min(pauses.word, pauses.speech) >= patience or min(pauses.word / 2, pauses.speaker) >= patience
        pause = self.complete if state is GrammarState.MUST_STOP else self.extensible
        is_background = pauses.word >= pause + _TALK_AFTER and pauses.speaker >= pause
        return pauses.word >= pause and (pauses.speech >= 0.8 * pause or pauses.gap >= pause or is_background)

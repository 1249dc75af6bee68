"""Collecting keys into an answer, as VoiceXML 2.0's appendix D does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from wfst_asr.errors import AsrError
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.grammar.matching import Match
from wfst_asr.keypad.tones import KEYS, Press
from wfst_asr.result import Result, Word
from wfst_asr.search.endpoints import Endpointing

MOST_KEYS = 1_000
_LEAST_WAIT_SECONDS, _WAIT_IN_GAPS = 1.0, 3
"""After a whole answer, a key too many is awaited for that long, or for so many of the caller's longest gaps."""


def presses_of(keys: str, seconds: float) -> list[Press]:
    """Keys that came together, as events."""
    if not set(keys.upper()) <= set(KEYS):
        raise AsrError("the keys are 0 to 9, *, # and A to D")
    return [Press(key, seconds) for key in keys.upper()]


def whole_entry(keys: str, grammar: Grammar | None, rules: Endpointing) -> Result:
    """The result of keys that must all be one answer."""
    entry = Entry()
    entry.use(grammar.keypads if grammar else {})
    results = entry.press(presses_of(keys, 0.0), rules) + entry.finish(0.0)
    if len(results) > 1:
        return Result("no-match", reason="not in the grammar", mode="dtmf")
    return results[0] if results else Result("no-speech")


class Entry:
    """The keys of one stream. Only `wait` ends an answer that needs no terminator, so keys that come together count."""

    def __init__(self) -> None:
        self._presses, self._last_down, self._patience = list[Press](), 0.0, 0.0
        self._grammars: Mapping[str, Grammar] = {}

    @property
    def keys(self) -> list[str]:
        return [press.key for press in self._presses]

    def use(self, grammars: Mapping[str, Grammar]) -> None:
        """Keys that were meant for other grammars are dropped."""
        if grammars != self._grammars:
            self._grammars, self._presses = grammars, []

    def press(self, together: Sequence[Press], rules: Endpointing) -> list[Result]:
        """Take keys that came at one time. Returns the answers that they end."""
        results = self.wait(together[0].seconds) if together and together[0].seconds > self._last_down else []
        is_piecemeal = bool(self._presses)
        for press in together:
            if press.key == rules.terminator and not any(self._stands([*self.keys, press.key])):
                results += self.finish(press.seconds)  # callers also press it after an answer that has needed none
                continue
            self._presses.append(press)
            self._last_down, self._patience = press.seconds, self._patience_for_more(rules, is_piecemeal)
            if len(self._presses) == MOST_KEYS:
                results += self.finish(press.seconds)
        return results

    def _patience_for_more(self, rules: Endpointing, is_piecemeal: bool) -> float:
        is_whole, may_go_on = self._stands(self.keys)
        if self._grammars and (may_go_on or not is_whole):
            return rules.between_keys
        if rules.terminator_wait is not None or not is_piecemeal:
            return rules.terminator_wait or 0.0
        longest_gap = max((two.seconds - one.seconds for one, two in pairwise(self._presses)), default=0.0)
        return min(max(_WAIT_IN_GAPS * longest_gap, _LEAST_WAIT_SECONDS), rules.between_keys)

    def wait(self, now: float, *, is_held: bool = False) -> list[Result]:
        """No time passes while a key is held. The rest of its tone would otherwise begin the next answer."""
        self._last_down = now if is_held else self._last_down
        return [] if is_held or now < self._last_down + self._patience else self.finish(now)

    def finish(self, now: float) -> list[Result]:
        return [self._result(now)] if self._presses else []

    def _stands(self, keys: list[str]) -> tuple[bool, bool]:
        """Whether they are a sentence of any grammar, and whether a longer one starts with them."""
        grammars = self._grammars.values()
        return any(one.accepts(keys) for one in grammars), any(one.may_continue(keys) for one in grammars)

    def _result(self, now: float) -> Result:
        keys, presses, self._presses = self.keys, self._presses, []
        start = presses[0].seconds
        blank = Result("no-match", start=round(start, 3), end=round(max(now, start), 3), mode="dtmf")
        words = tuple(Word(key, round(seconds, 3), round(seconds, 3), 1.0) for key, seconds in presses)

        def accepted(name: str, match: Match) -> Result:
            result = Result("ok", words, match.intent, match.slots, 1.0, blank.start, blank.end, mode="dtmf")
            return replace(result, written="".join(keys), grammar=name or None)

        matches = {name: one.match(keys) for name, one in self._grammars.items()}
        if error := next((one.error for one in matches.values() if one.error), None):
            return replace(blank, status="error", error=str(error))
        readings = tuple(accepted(name, one) for name, one in matches.items() if one.ok)
        refusal = replace(blank, heard=" ".join(keys), reason="not in the grammar")
        if readings:
            return replace(refusal, reason="ambiguous", alternatives=readings) if readings[1:] else readings[0]
        if any(one.is_out_of_range for one in matches.values()):
            return replace(refusal, reason="out of range")
        return replace(refusal, reason="unfinished") if self._stands(keys)[1] else refusal

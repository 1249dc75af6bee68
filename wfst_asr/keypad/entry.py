"""Collecting keys into an answer, as VoiceXML 2.0's appendix D does."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from wfst_asr.grammar.grammar import Grammar
from wfst_asr.grammar.matching import Match
from wfst_asr.keypad.tones import Press
from wfst_asr.result import Result, Word
from wfst_asr.search.endpoints import Endpointing

MOST_KEYS = 1_000


class Entry:
    """The keys of one stream. An entry keeps the grammars that it began with."""

    def __init__(self) -> None:
        self._presses, self._grammars = list[Press](), dict[str, Grammar]()
        self._deadline = self._spare_until = -1.0

    @property
    def keys(self) -> list[str]:
        return [press.key for press in self._presses]

    def press(self, press: Press, grammars: Mapping[str, Grammar], rules: Endpointing) -> list[Result]:
        results = self.wait(press.seconds)
        self._grammars = self._grammars if self._presses else dict(grammars)
        if press.key == rules.terminator and not any(self._stands([*self.keys, press.key])):
            is_spare, self._spare_until = not self._presses and press.seconds < self._spare_until, -1.0
            return results if is_spare else [*results, self._result(press.seconds)]
        self._presses.append(press)
        is_whole, may_go_on = self._stands(self.keys)
        patience = (rules.terminator_wait or 0.0) if is_whole and not may_go_on else rules.between_keys
        # Callers press the terminator from habit, after an answer that has needed none.
        self._deadline, self._spare_until = press.seconds + patience, press.seconds + rules.between_keys
        return results + (self.finish(press.seconds) if len(self._presses) == MOST_KEYS else self.wait(press.seconds))

    def wait(self, now: float) -> list[Result]:
        return self.finish(self._deadline) if now >= self._deadline else []

    def finish(self, now: float) -> list[Result]:
        return [self._result(now)] if self._presses else []

    def _stands(self, keys: list[str]) -> tuple[bool, bool]:
        """Whether they are a sentence of any grammar, and whether a longer one starts with them."""
        grammars = self._grammars.values()
        return any(one.accepts(keys) for one in grammars), any(one.may_continue(keys) for one in grammars)

    def _result(self, now: float) -> Result:
        keys, presses, self._presses = self.keys, self._presses, []
        start = presses[0].seconds if presses else now
        blank = Result("no-match", start=round(start, 3), end=round(max(now, start), 3), mode="dtmf")
        words = tuple(Word(key, round(seconds, 3), round(seconds, 3), 1.0) for key, seconds in presses)

        def accepted(name: str, match: Match) -> Result:
            result = Result("ok", words, match.intent, match.slots, 1.0, blank.start, blank.end, mode="dtmf")
            return replace(result, written="".join(keys), grammar=name or None)

        matches = {name: one.match(keys) for name, one in self._grammars.items() if keys}
        if error := next((one.error for one in matches.values() if one.error), None):
            return replace(blank, status="error", error=str(error))
        readings = tuple(accepted(name, one) for name, one in matches.items() if one.ok)
        refusal = replace(blank, heard=" ".join(keys), reason="not in the grammar")
        if readings:
            return replace(refusal, reason="ambiguous", alternatives=readings) if readings[1:] else readings[0]
        if any(one.is_out_of_range for one in matches.values()):
            return replace(refusal, reason="out of range")
        return replace(refusal, reason="unfinished") if self._stands(keys)[1] else refusal

"""How a rival differs from a sentence, and whether that could change its meaning."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from wfst_asr.text.language import Language


class Edit(NamedTuple):
    """`old`, which starts at word `at` of the sentence, becomes `new`."""

    at: int
    old: Sequence[str]
    new: Sequence[str]

    @classmethod
    def between(cls, sentence: Sequence[str], other: Sequence[str]) -> Edit:
        most = min(len(sentence), len(other))
        at = next((at for at in range(most) if sentence[at] != other[at]), most)
        kept = next((back for back in range(most - at) if sentence[-1 - back] != other[-1 - back]), most - at)
        return cls(at, sentence[at : len(sentence) - kept], other[at : len(other) - kept])

    @property
    def end(self) -> int:
        return self.at + len(self.old)

    def negates(self, language: Language) -> bool:
        old, new = (sum(word in language.negatives for word in words) for words in (self.old, self.new))
        return new > old

    def only_negates(self, language: Language) -> bool:
        """Unlike "not" for "dot", it leaves the rest of the meaning."""
        lost = {*self.old} - {*self.new} - language.function_words - {plain for plain, _ in language.negated_forms}
        return self.negates(language) and not lost

    def changes_number(self, sentence: Sequence[str], language: Language) -> bool:
        """Whether a number of the sentence becomes another."""
        around = sentence[max(self.at - 1, 0) : self.end + 1]
        old, new, near = ([word for word in one if word in language.number_words] for one in (*self[1:], around))
        return old != new and bool(near and (new or not self.new))

    def is_opposite(self, language: Language) -> bool:
        return any(other in self.new for word in self.old for other in language.opposites(word))

    def is_aside(self, sentence: Sequence[str], language: Language) -> bool:
        """Whether it only adds a restart, politeness at either end, or a function word before the end."""
        if self.old or not (new := list(self.new)):
            return False
        polite = "|".join(map(re.escape, [*language.closers, *language.joiners] if self.at else language.openers))
        if self.at in (0, len(sentence)) and re.fullmatch(f"(({polite}) )+", " ".join([*new, ""])):
            return True
        repeats = new == list(sentence[max(self.at - len(new), 0) : self.at]) and len(new) < max(len(sentence), 2)
        if repeats and not any(word in language.number_words or len(word) == 1 for word in new):
            return True
        return len(new) == 1 and new[0] in language.function_words and self.at < len(sentence)

    def is_slip(self, language: Language) -> bool:
        """Whether it is "a" for "the", or "lights" for "light"."""
        old, new = ([word for word in words if word not in language.function_words] for words in (self.old, self.new))
        return len(self.new) <= len(self.old) + 1 and len(old) == len(new) and all(map(language.inflects, old, new))

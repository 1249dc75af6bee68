"""Compiling a grammar part by part, so that a change compiles only what it touches."""

from __future__ import annotations

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from wfst_asr.grammar.grammar import Grammar
from wfst_asr.grammar.parts import FreeSpeech
from wfst_asr.graph.graph import Additions, Graph
from wfst_asr.model.model import Model
from wfst_asr.progress import Progress
from wfst_asr.recognizer.vocabulary import Vocabulary, report_pronunciations
from wfst_asr.text.words import word_key

if TYPE_CHECKING:
    from wfst_asr.compiler.cascade import Cascade
    from wfst_asr.lm.model import NGramModel

log = logging.getLogger("wfst_asr")


@dataclass(frozen=True)
class Assembly:
    model: Model
    vocabulary: Vocabulary
    favoured: Sequence[str]
    progress: Progress

    def graph(self, grammar: Grammar, previous: Graph | None = None, new_words: Collection[str] = ()) -> Graph:
        """What `previous` has compiled is kept, unless it says one of `new_words`, which have new pronunciations."""

        def usable(graph: Graph | None) -> Graph | None:
            return (
                graph
                if graph and not (new_words and any(word_key(word) in new_words for word in graph.words))
                else None
            )

        old, parts = previous.grammar if previous else None, {}
        if old is not grammar:
            known = old.notes if old else ()
            for note in (note for note in grammar.notes if note not in known):
                log.warning("%s", note)
        for name, part in grammar.parts.items():
            kept = previous.parts.get(name) if previous and old and old.parts.get(name) is part else None
            is_dictation = isinstance(part, FreeSpeech) and not part.ngrams
            parts[name] = (None if is_dictation and new_words else usable(kept)) or self._part(part)
        own = usable(previous) if old and old.table is grammar.table else None
        if not own:
            cascade = self.vocabulary.cascade(grammar, self.model, inline=False)
            own = report_pronunciations(
                cascade.with_asides(self.model.policy.aside_cost * self.model.tuning.cost_unit).compile()
            )
        additions = Additions(self.vocabulary.text, self.vocabulary.replace, self.favoured)
        return replace(own, grammar=grammar, parts=parts, additions=additions)

    def cascade(self, source: Grammar | NGramModel | str) -> Cascade:
        """Of the whole, with no parts. A string is the built-in dictation."""
        from wfst_asr.recognizer.english import english_ngrams, extended

        if isinstance(source, str):
            source = extended(english_ngrams(), list(self.vocabulary.lexicon), self.favoured)
        elif not isinstance(source, Grammar):
            source = extended(source, (), self.favoured)
        return self.vocabulary.cascade(source, self.model)

    def dictation(self) -> Graph:
        from wfst_asr.recognizer.english import dictation_graph

        return dictation_graph(self.model, self.vocabulary, self.favoured, self.progress)

    def _part(self, part: Grammar | FreeSpeech) -> Graph:
        source = part if isinstance(part, Grammar) else part.ngrams
        return report_pronunciations(self.cascade(source).compile(called=True)) if source else self.dictation()

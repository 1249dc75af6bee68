"""From a source of G to its graph and its task. A grammar is compiled part by part, so that a change is quick."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

from wfst_asr.decoder.decoder import SearchOptions
from wfst_asr.errors import some_of
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.grammar.parts import FreeSpeech
from wfst_asr.graph.graph import Additions, Graph
from wfst_asr.lm.model import NGramModel
from wfst_asr.model.builtin import load_model
from wfst_asr.model.model import Model
from wfst_asr.model.policy import Policy
from wfst_asr.progress import Progress
from wfst_asr.recognizer.sources import DICTATION, GSource
from wfst_asr.recognizer.vocabulary import Vocabulary, report_pronunciations
from wfst_asr.rescore.any_words import any_phones
from wfst_asr.rescore.hypothesis import Rescorer
from wfst_asr.rescore.own_transcript import OwnTranscript
from wfst_asr.search.searcher import Searcher
from wfst_asr.tasks.command import Command
from wfst_asr.tasks.dictation import Dictation
from wfst_asr.tasks.task import Task
from wfst_asr.text.favoured import Favoured
from wfst_asr.text.language import language_of
from wfst_asr.text.words import plain_words, word_key
from wfst_asr.writing.writer import Writer

if TYPE_CHECKING:
    from wfst_asr.compiler.cascade import Cascade

log = logging.getLogger("wfst_asr")

_SMALL_VOCABULARY, _GENERAL_VOCABULARY = 1_000, 50_000


@dataclass(frozen=True)
class Assembly:
    model: Model
    vocabulary: Vocabulary
    favoured: Sequence[Favoured]
    progress: Progress
    report: Callable[[Graph], Graph] = report_pronunciations

    def compiled(self, source: GSource, previous: Graph | None = None, new_words: Collection[str] = ()) -> Graph:
        if isinstance(source, str | NGramModel) and (phrases := self.vocabulary.lexicon.phrases()):
            unused = some_of(map(" ".join, phrases), 3)
            log.warning("a lexicon's phrases count only in rule grammars, so these are not used: %s", unused)
        if isinstance(source, str):
            is_abroad = self.model.english and self.model.tuning.is_large
            return any_phones(self.model) if is_abroad else self._with_additions(self.dictation())
        if isinstance(source, NGramModel):
            return self._with_additions(self.cascade(source).compile())
        if isinstance(source, Graph):
            return self.graph(source.grammar, source) if source.grammar else source
        return self.graph(source, previous, new_words)

    def _with_additions(self, graph: Graph) -> Graph:
        """So that it keeps the user's spellings when it is saved."""
        return self.report(replace(graph, additions=self._additions) if any(self._additions) else graph)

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
            own = self.report(cascade.with_asides(self.model.policy.aside_cost * self.model.tuning.cost_unit).compile())
        return replace(own, grammar=grammar, parts=parts, additions=self._additions)

    @property
    def _additions(self) -> Additions:
        return Additions(self.vocabulary.text, self.vocabulary.replace, [*map(str, self.favoured)])

    @property
    def _terms(self) -> dict[tuple[str, ...], str]:
        """The user's spellings. A phrase that has none but a capital to start it is written as any other."""
        spellings = {tuple(key.split()): word for key, word in self.vocabulary.lexicon.spellings.items()}
        for spoken, written, _ in self.favoured:
            words = plain_words(spoken)
            if written != spoken:
                spellings[tuple(map(word_key, words))] = written
            elif any(not word.islower() for word in words[len(words) > 1 :]) or re.search(
                "[A-Z0-9]", words[0][1:] if words else ""
            ):
                spellings[tuple(map(word_key, words))] = " ".join(words)
        return spellings

    def task(
        self,
        source: GSource,
        graph: Graph,
        policy: Policy,
        search_options: Mapping[str, Any],
        rescorers: Sequence[Rescorer] = (),
    ) -> Task:
        tuning, blank = self.model.tuning, self.model.scorer.blank
        with_ngrams = [one for one in (graph, *graph.parts.values()) if one.ngrams]
        beam = tuning.lm_beam if any(len(one.words) > _SMALL_VOCABULARY for one in with_ngrams) else tuning.beam
        options = SearchOptions(beam, tuning.max_active, tuning.acoustic_scale, tuning.lattice_beam, blank=blank)
        searcher = Searcher(graph, self.model, replace(options, **search_options))
        language = graph.grammar.language if graph.grammar else language_of(self.model.language)
        writer = Writer(language, with_ngrams[0].ngrams if with_ngrams else None, self._terms if with_ngrams else {})
        task = (Command if graph.grammar else Dictation)(searcher, policy, rescorers, writer=writer)
        if not tuning.is_large:
            return task
        task = replace(task, follow=cache(lambda: self._follower(source, graph)))
        if graph.grammar and len(with_ngrams) != 1:
            return task
        ngrams, pronouncer = (
            with_ngrams[0].ngrams if with_ngrams else None,
            self.vocabulary.pronouncer(self.model, favoured=self.favoured),
        )
        if not (ngrams or isinstance(source, str)):  # another toolkit's graph may be a grammar
            return task
        is_general = not (ngrams and (isinstance(source, NGramModel) or len(ngrams.words) < _GENERAL_VOCABULARY))
        favoured = (word_key(word) for phrase in self.favoured for word in plain_words(phrase.spoken))
        jargon = {*filter(pronouncer.language.carries_meaning, [*self.vocabulary.lexicon, *favoured])}
        return replace(task, own_transcript=OwnTranscript(pronouncer, ngrams, is_general, jargon))

    def _follower(self, source: GSource, graph: Graph) -> Task:
        """`en-us` shares the graph if it has the same states. Its own guesses only steer a stream, so go unreported."""
        light = replace(
            self, model=load_model(None, self.model.language), vocabulary=Vocabulary(self.vocabulary.in_phones)
        )
        if light.model.acoustics.fingerprint != self.model.acoustics.fingerprint:
            light = replace(light, report=lambda graph: graph)
            graph = light.compiled(graph.grammar or (source if isinstance(source, NGramModel) else DICTATION))
        return light.task(source, graph, light.model.policy, {})

    def cascade(self, source: Grammar | NGramModel | str) -> Cascade:
        """Of the whole, with no parts. A string is the built-in dictation."""
        from wfst_asr.recognizer.english import english_ngrams, extended

        if isinstance(source, str):
            source = extended(english_ngrams(), list(self.vocabulary.lexicon), self.favoured)
        elif not isinstance(source, Grammar):
            source = extended(source, (), self.favoured)
        return self.vocabulary.cascade(source, self.model, favoured=self.favoured)

    def dictation(self) -> Graph:
        from wfst_asr.recognizer.english import dictation_graph

        return dictation_graph(self.model, self.vocabulary, self.favoured, self.progress)

    def _part(self, part: Grammar | FreeSpeech) -> Graph:
        source = part if isinstance(part, Grammar) else part.ngrams
        return self.report(self.cascade(source).compile(called=True)) if source else self.dictation()

"""Where a graph's pronunciations come from."""

from __future__ import annotations

import dataclasses
import logging
import os
import re
from collections import ChainMap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, product
from typing import TYPE_CHECKING, Any

from wfst_asr.errors import LexiconError, some_of
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.graph.graph import Additions, Graph
from wfst_asr.io.files import PathLike
from wfst_asr.lexicon.ipa import english_phones, is_ipa, nearest_english, ways_in
from wfst_asr.lexicon.lexicon import Lexicon, Pronunciation, report_guesses
from wfst_asr.lexicon.table import phone_faults
from wfst_asr.lm.model import NGramModel
from wfst_asr.model.model import Model, english_dictionary
from wfst_asr.text.favoured import Favoured
from wfst_asr.text.language import DEFAULT, language_of
from wfst_asr.text.words import plain_words, word_key

if TYPE_CHECKING:
    from wfst_asr.compiler.cascade import Cascade
    from wfst_asr.compiler.pronouncer import Pronouncer
    from wfst_asr.g2p.guesser import G2P


log = logging.getLogger("wfst_asr")

_MOST_ALIAS_READINGS = 8
_JARGON_ODDS = 25.0
"""N-grams reach a new word, and leave it, only by backing off. This makes up for that."""

Words = PathLike | Lexicon | Mapping[str, str | Sequence[str]]


@dataclass(frozen=True)
class Vocabulary:
    lexicon: Lexicon = field(default_factory=Lexicon)
    """The user's own, layered over the model's."""
    replace: bool = False
    """Leaves the model's out."""
    strict: bool = False
    g2p: G2P | None = None
    in_phones: Lexicon = field(default_factory=Lexicon)
    """The entries in English phones that `fitted` has turned into a CTC model's letters."""

    @cached_property
    def text(self) -> str:
        return self.lexicon.to_text()

    def fitted(self, model: Model) -> Vocabulary:
        """All of a user's entries are checked, so that a slip shows when it is made. Only a needed one is an error."""
        in_phones = _from_ipa(self.lexicon, model) if self.lexicon and model.takes_ipa else None
        return (self if in_phones is None else dataclasses.replace(self, lexicon=in_phones))._checked(model)

    def _checked(self, model: Model) -> Vocabulary:
        """With its aliases looked up, and without the entries that have a phone which the model lacks."""
        listed = [one for _, ways in self.lexicon.entries() for one in ways]
        faults = phone_faults(listed, model.acoustics.phones)
        if not (faults or self.lexicon.phrases() or any(one.is_alias for one in listed)):
            return self
        if model.acoustics.pieces and model.language == DEFAULT and (in_letters := self._respelled(model, faults)):
            return in_letters._checked(model)

        def revise(one: Pronunciation) -> Sequence[Pronunciation]:
            if one.is_alias:
                return aliased(one)
            if one in faults:
                raise faults[one]
            return [one]

        def aliased(alias: Pronunciation) -> list[Pronunciation]:
            """As PLS has it, the words of an alias take the lexicon's phonemes and never its other aliases."""
            words = [word_key(word) for word in plain_words(" ".join(alias.phones))]
            own = {
                word: [one for one in self.lexicon.get(word, ()) if not one.is_alias and one not in faults]
                for word in words
            }
            known = ChainMap({word: ways for word, ways in own.items() if ways}, model.lexicon)  # type: ignore[arg-type]
            spoken, _ = dataclasses.replace(Vocabulary(g2p=self.g2p).pronouncer(model), lexicon=known).pronounce(words)
            ways = islice(product(*spoken), _MOST_ALIAS_READINGS)
            return [Pronunciation(sum((one.phones for one in way), ()), place=alias.place) for way in ways if way]

        return dataclasses.replace(self, lexicon=_with_acronyms_as_words(self.lexicon.revised(revise), model))

    def _respelled(self, model: Model, faulty: Collection[Pronunciation]) -> Vocabulary | None:
        """For a model of letters: each word in English phones is heard as itself, and as its sound would be spelled."""
        from wfst_asr.g2p.respelling import english_phone_set, spellings

        if not (english := {*faulty} - phone_faults(list(faulty), english_phone_set()).keys()):
            return None
        letters, in_phones, known = Lexicon(), Lexicon(), english_dictionary()
        for word, ways in self.lexicon.entries():
            usual = {one.phones for one in known.get(word, ())}
            for one in ways:
                if one not in english:
                    letters.add(word, one.phones, one.probability, place=one.place, is_alias=one.is_alias)
                    continue
                in_phones.add(word, one.phones, one.probability)
                written = [word.strip('"'), *(spellings(one) if one.phones not in usual else ())]
                halves = ((text[:at], text[at:]) for text in written[1:] for at in range(3, len(text)))
                parted = [" ".join(two) for two in halves if all(half in known for half in two)]
                for text in *written, *parted[:_MOST_ALIAS_READINGS]:
                    if all(spoken := [model.lexicon.get(part) for part in text.split()]):
                        letters.add(word, [phone for way in spoken if way for phone in way[0].phones], one.probability)
        letters.spellings = self.lexicon.spellings
        return dataclasses.replace(self, lexicon=letters, in_phones=in_phones.over(self.in_phones))

    def under(self, added: Additions) -> Vocabulary:
        """With the pronunciations that a saved graph was compiled with on top."""
        lexicon = (
            Lexicon.parse(added.lexicon, "the graph's lexicon").over(self.lexicon) if added.lexicon else self.lexicon
        )
        return dataclasses.replace(self, lexicon=lexicon, replace=self.replace or added.replaces_lexicon)

    def plus(self, words: Lexicon, model: Model) -> Vocabulary:
        return dataclasses.replace(self, lexicon=words.over(self.lexicon)).fitted(model) if words else self

    def pronouncer(self, model: Model, language: str = "", favoured: Sequence[Favoured] = ()) -> Pronouncer:
        from wfst_asr.compiler.pronouncer import Pronouncer

        own, spoken = self.fitted(model).lexicon, language_of(language or model.language)
        if misread := {
            small: key for key, word in own.spellings.items() if (small := spoken.keyable(word)) != word and key in own
        }:
            own = Lexicon({word: [" ".join(one.phones) for one in own[key]] for word, key in misread.items()}).over(own)
        lexicon = own if self.replace else own.over(model.lexicon) if own else model.lexicon
        usual = english_dictionary() if favoured and model.language == DEFAULT else model.lexicon if favoured else {}
        words = (word_key(word) if word in own else word for one in favoured for word in plain_words(one.spoken))
        terms = {word: 1.0 if word_key(word) in usual else _JARGON_ODDS for word in words}
        return Pronouncer(lexicon, lambda: self.g2p or model.g2p, self.strict, spoken, terms, own.phrases())

    def cascade(
        self, source: Grammar | NGramModel, model: Model, *, inline: bool = True, favoured: Sequence[Favoured] = ()
    ) -> Cascade:
        """With `inline`, a grammar's lists are written into its G. Without, that calls them."""
        from wfst_asr.compiler.cascade import Cascade

        source = source.flattened() if inline and isinstance(source, Grammar) else source
        pronouncer = self.pronouncer(model, source.language_tag if isinstance(source, Grammar) else "", favoured)
        return Cascade.of(source, model.acoustics, pronouncer, model.name)


def _from_ipa(lexicon: Lexicon, model: Model) -> Lexicon | None:
    """With English phones for its entries in the IPA, if it has any. ipa-dict has several in one entry."""
    listed = [one for _, ways in lexicon.entries() for one in ways if not one.is_alias]
    faulty = phone_faults(listed, model.acoustics.phones).keys()
    if not is_ipa(one.phones for one in faulty if _has_no_capitals(one) and not _is_like_cmudict(one)):
        return None

    def revise(one: Pronunciation) -> list[Pronunciation]:
        if not _has_no_capitals(one) or (one not in faulty and (model.acoustics.pieces or not is_ipa([one.phones]))):
            return [one]
        if one.phones in (("spn",), ("sil",)):  # the Montreal Forced Aligner's noise and silence
            return [one._replace(phones=(model.acoustics.phones.fillers[-(one.phones == ("spn",))],))]
        try:
            alternatives = ways_in("".join(one.phones))
        except LexiconError as error:
            raise LexiconError(error.message, one.place) from None
        ways: dict[tuple[str, ...], float] = {}
        for written in alternatives:
            ways |= dict(nearest_english(written))
            if "/" not in "".join(phones := tuple(english_phones(written))) and not model.english:
                ways |= {phones: 1.0}
        sounds = [phone for phones in ways for phone in phones]
        if unknown := next((phone for phone in sounds if phone.startswith("/")), None):
            raise LexiconError(f"the model has no phone '{unknown}', nor one that is near it", one.place)
        if not sounds:
            raise LexiconError(f"'{' '.join(one.phones)[:40]}' has no sound in it", one.place)
        return [Pronunciation(phones, one.probability * odds, one.place) for phones, odds in ways.items() if phones]

    return lexicon.revised(revise)


def _with_acronyms_as_words(lexicon: Lexicon, model: Model) -> Lexicon:
    """A phrase of one word, such as "W3C", serves in any case where that would hide no other word."""
    words = Lexicon()
    for (word, *more), ways in lexicon.phrases().items():
        if not more and word not in lexicon and word_key(word) not in model.lexicon:
            for one in ways:
                words.add(word, one.phones, one.probability, place=one.place)
    return words.over(lexicon) if words else lexicon


def _has_no_capitals(one: Pronunciation) -> bool:
    return not (one.is_alias or re.search("[A-Z▁|]", "".join(one.phones)))


def _is_like_cmudict(one: Pronunciation) -> bool:
    """In small letters, with a slip in it."""
    pairs = "a[aehowy]|e[hy]|i[hy]|o[wy]|u[hw]|[cdhjstz]h|ng"
    return all(map(str.isascii, one.phones)) and any(re.fullmatch(f"({pairs})[012]?", phone) for phone in one.phones)


def read_lexicons(words: Words | Sequence[Words] | None) -> Lexicon:
    """One lexicon from files, `Lexicon`s or mappings. Each layers over those before it."""
    lexicon = Lexicon()
    for one in [words] if isinstance(words, str | os.PathLike | Mapping) else words or ():
        lexicon = _as_lexicon(one).over(lexicon)
    return lexicon


def _as_lexicon(words: Any) -> Lexicon:
    return (
        words if isinstance(words, Lexicon) else Lexicon(words) if isinstance(words, Mapping) else Lexicon.read(words)
    )


def report_pronunciations(graph: Graph) -> Graph:
    report_guesses(graph.guessed)
    if dropped := [word for word, ways in graph.guessed.items() if not ways]:
        log.warning(
            "%d word(s) of the language model have no pronunciation and cannot be recognised: %s",
            len(dropped),
            some_of(dropped, 8),
        )
    return graph

"""An acoustic model with everything needed to compile for it and search with it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING

from wfst_asr.acoustic.scorer import Scorer, completed
from wfst_asr.acoustic.sphinx.files import sphinx_file
from wfst_asr.compiler.acoustics import Acoustics
from wfst_asr.lexicon.lexicon import Pronunciation, SphinxDictionary
from wfst_asr.lexicon.phonemiser import PhonemisedLexicon
from wfst_asr.lm.sphinx import SphinxTrigram
from wfst_asr.model.calibration import Calibration
from wfst_asr.model.policy import Policy
from wfst_asr.model.tuning import Tuning
from wfst_asr.text.language import DEFAULT

if TYPE_CHECKING:
    from wfst_asr.g2p.guesser import G2P

Pronunciations = Mapping[str, Sequence[Pronunciation]]

FEWEST_WORDS_FOR_G2P = 1_000
_ONLY_IN_THE_TRIGRAM = "ngo's EH N JH IY OW Z\n"
"""The one word of Sphinx's trigram that its dictionary lacks."""


@cache
def english_dictionary() -> Pronunciations:
    return SphinxDictionary(sphinx_file("cmudict-en-us.dict"), _ONLY_IN_THE_TRIGRAM)


@cache
def _english_trigram() -> SphinxTrigram:
    return SphinxTrigram(sphinx_file("en-us.lm.bin"))


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    scorer: Scorer
    acoustics: Acoustics
    read_lexicon: Callable[[], Pronunciations]
    """Called when a word is first looked up; a saved graph never needs it."""
    tuning: Tuning = field(default_factory=Tuning)
    calibration: Calibration = field(default_factory=lambda: Calibration.built_in("en-us-gmm"))
    language: str = ""
    """Its ISO 639 code, where that is known."""
    policy: Policy = field(default_factory=Policy)
    english: Model | None = None
    """If it is an English model with another language's lexicon, that model."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "scorer", completed(self.scorer))

    @cached_property
    def lexicon(self) -> Pronunciations:
        return self.read_lexicon()

    @property
    def trigram(self) -> SphinxTrigram | None:
        """What people are likely to say, where that is known."""
        return _english_trigram() if self.language == DEFAULT or self._has_english_phones else None

    @property
    def takes_ipa(self) -> bool:
        return bool(self.english or self._has_english_phones or (self.acoustics.pieces and self.language == DEFAULT))

    @cached_property
    def _has_english_phones(self) -> bool:
        if self.read_lexicon is english_dictionary:
            return True
        from wfst_asr.g2p.guesser import english_g2p

        return self.language in ("", DEFAULT) and english_g2p().phones <= set(self.acoustics.phones.names)

    @cached_property
    def g2p(self) -> G2P | None:
        """The English one if the model has its phones, or else one learned from the model's own lexicon."""
        from wfst_asr.g2p.guesser import G2P, english_g2p

        if self._has_english_phones:
            return english_g2p()
        if isinstance(self.lexicon, PhonemisedLexicon):
            self.lexicon.check()
        return G2P.train(self.lexicon) if len(self.lexicon) >= FEWEST_WORDS_FOR_G2P else None

"""An acoustic model with everything needed to compile for it and search with it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from wfst_asr.acoustic.scorer import Scorer, completed
from wfst_asr.acoustic.sphinx.files import sphinx_file
from wfst_asr.compiler.acoustics import Acoustics
from wfst_asr.lexicon.lexicon import Pronunciation, SphinxDictionary, sphinx_text
from wfst_asr.lexicon.neighbours import Neighbours
from wfst_asr.lm.sphinx import SphinxTrigram
from wfst_asr.model.calibration import Calibration
from wfst_asr.text.language import DEFAULT

if TYPE_CHECKING:
    from wfst_asr.g2p.guesser import G2P

Pronunciations = Mapping[str, Sequence[Pronunciation]]

TRANSITION_SCALE = 0.1
FEWEST_WORDS_FOR_G2P = 1_000


@cache
def english_dictionary() -> Pronunciations:
    return SphinxDictionary(sphinx_file("cmudict-en-us.dict"))


@cache
def _english_trigram() -> SphinxTrigram:
    return SphinxTrigram(sphinx_file("en-us.lm.bin"))


@dataclass(frozen=True)
class Tuning:
    """Search settings that suit a model."""

    acoustic_scale: float = 0.1
    beam: float = 26.0
    """For grammars, where a wide beam is cheap."""
    lm_beam: float = 13.0
    """For n-gram models."""
    max_active: int = 7_000
    lattice_beam: float = 6.0
    sensitivity: float = 0.75
    """A command is accepted if its confidence is at least 1 minus this."""
    unfinished_cost: float = 16.0
    """A command counts as unfinished if completing it costs this much more than leaving it."""
    clear_speech: float = -1e9
    """The best score of a frame in speech that noise has begun to mask. The default takes all speech as clear."""
    misfit: float = 3.5
    """An alignment is flagged if a phone loop scores this much better a frame."""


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

    def __post_init__(self) -> None:
        object.__setattr__(self, "scorer", completed(self.scorer))

    def __getstate__(self) -> dict[str, Any]:
        """A cluster's workers make the large index again, if they need it."""
        return {name: value for name, value in vars(self).items() if name != "neighbours"}

    @cached_property
    def lexicon(self) -> Pronunciations:
        return self.read_lexicon()

    @cached_property
    def neighbours(self) -> Neighbours:
        return Neighbours(sphinx_text(self.lexicon).encode(), self.acoustics.phones.names)

    @property
    def trigram(self) -> SphinxTrigram | None:
        """What people are likely to say, where that is known."""
        return _english_trigram() if self._has_english_phones else None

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
        return G2P.train(self.lexicon) if len(self.lexicon) >= FEWEST_WORDS_FOR_G2P else None

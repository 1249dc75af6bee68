"""An acoustic model with everything needed to compile for it and search with it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from wfst_asr.acoustic.scorer import Scorer
from wfst_asr.compiler.acoustics import Acoustics
from wfst_asr.g2p.guesser import G2P, english_g2p
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.recognizer.confidence import Calibration

Pronunciations = Mapping[str, Sequence[Pronunciation]]

TRANSITION_SCALE = 0.1
FEWEST_WORDS_FOR_G2P = 1_000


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
    sensitivity: float = 1.0
    """A command is accepted if its confidence is at least 1 minus this."""
    unfinished_cost: float = 16.0
    """A command counts as unfinished if completing it costs this much more than leaving it."""
    clear_speech: float = -1e9
    """The best score of a frame in speech that noise has begun to mask. The default takes all speech as clear."""
    misfit: float = 3.5
    """An alignment is flagged if it scores this much worse a frame than the best sounds would."""


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    scorer: Scorer
    acoustics: Acoustics
    read_lexicon: Callable[[], Pronunciations]
    """Called when a word is first looked up; a saved graph never needs it."""
    tuning: Tuning = field(default_factory=Tuning)
    calibration: Calibration | None = None
    """Without one, confidences are lattice posteriors."""

    @cached_property
    def lexicon(self) -> Pronunciations:
        return self.read_lexicon()

    @cached_property
    def g2p(self) -> G2P | None:
        """The English one if the model has its phones, or else one learned from the model's own lexicon."""
        if english_g2p().phones <= set(self.acoustics.phones.names):
            return english_g2p()
        return G2P.train(self.lexicon) if len(self.lexicon) >= FEWEST_WORDS_FOR_G2P else None

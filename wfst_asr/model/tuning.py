"""Search settings. docs/models.md says how those of the built-in models were chosen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

TRANSITION_SCALE = 0.1


@dataclass(frozen=True)
class Tuning:
    """The scales and beams that suit a model."""

    acoustic_scale: float = 0.1
    beam: float = 26.0
    """For grammars, where a wide beam is cheap."""
    lm_beam: float = 13.0
    """For n-gram models."""
    max_active: int = 7_000
    lattice_beam: float = 6.0
    cost_unit: float = 1.0
    """What the `Policy`'s costs are multiplied by. A CTC model's costs run several times higher than an HMM's."""
    score_unit: float = 3.5
    """How far a frame scores below its best phone where the words are wrong. Ratios are in multiples of this, so that
    they compare between models, and an alignment that is one unit behind is flagged."""
    is_large: bool = False
    """Whether it offers its own transcript, and is so slow that `en-us` follows its streams."""
    decoder_weight: float = 0.0
    """Of an attention decoder's costs, beside the search's."""
    transcript_weights: Sequence[float] = (0.0, 0.0)
    """Of those and of the built-in n-grams' costs, where its own transcript differs from the lattice's words."""


SILENCE_COST, NOISE_COST, TALK_COST = 1.0, 6.0, 8.0
"""For Sphinx's fillers, of which the last stands for talk."""
HESITATION_COSTS = 7.0, 6.0, 9.0, 9.0, 9.0
"""In the order that a language lists them."""
NEURAL_WORD_COST, NEURAL_SILENCE_BOOST = 1.5, 1.5

SPHINX = Tuning(acoustic_scale=0.11, lm_beam=12.3, max_active=6_500, score_unit=4.0)
NEURAL = Tuning(acoustic_scale=0.11, lm_beam=13.0, max_active=10_000, score_unit=3.0)
CTC = Tuning(acoustic_scale=7.0, beam=200.0, lm_beam=26.0, cost_unit=6.25, score_unit=1.5)
LARGE = replace(NEURAL, lattice_beam=8.0, is_large=True, decoder_weight=0.7, transcript_weights=(10.0, 0.5))
PARAKEET = Tuning(1.1, 45.0, 16.0, 3_000, 8.0, score_unit=1.5, is_large=True, transcript_weights=(0.0, 0.12))
ABROAD_BEAM, ABROAD_LATTICE_BEAM, ABROAD_DECODER_BEAM = 30.0, 14.0, 16.0
"""In another language, the right words may fit far worse than the best."""
KALDI = Tuning(acoustic_scale=0.1, beam=16.0)

TRAINED = Tuning(acoustic_scale=0.06, score_unit=5.0), -0.5
TRAINED_DISCRETE = Tuning(acoustic_scale=0.4, score_unit=2.0), 0.0
"""For models that users train, each with its word cost."""

"""The scales, beams and thresholds of the built-in models. docs/models.md says how they were chosen."""

from wfst_asr.model.model import Tuning

SILENCE_COST, NOISE_COST, TALK_COST = 1.0, 6.0, 8.0
"""For Sphinx's fillers, of which the last stands for talk."""
HESITATION_COSTS = 7.0, 6.0, 9.0, 9.0, 9.0
"""In the order that a language lists them."""
NEURAL_WORD_COST = 1.5

SPHINX = Tuning(acoustic_scale=0.11, lm_beam=12.3, max_active=6_500, misfit=4.0)
NEURAL = Tuning(acoustic_scale=0.11, lm_beam=13.0, max_active=10_000, clear_speech=4.0, misfit=3.0)
CTC = Tuning(acoustic_scale=7.0, beam=200.0, lm_beam=26.0, unfinished_cost=100.0, misfit=1.5)
KALDI = Tuning(acoustic_scale=0.1, beam=16.0)


TRAINED = Tuning(acoustic_scale=0.06, misfit=5.0), -0.5
TRAINED_DISCRETE = Tuning(acoustic_scale=0.4, misfit=2.0), 0.0
"""For models that users train, each with its word cost."""

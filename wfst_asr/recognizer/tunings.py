"""The scales, beams and thresholds of the built-in models. docs/models.md says how they were chosen."""

from wfst_asr.recognizer.model import Tuning

FILLER_COSTS = {"SIL": 1.0, "+NSN+": 6.0, "+SPN+": 8.0}
HESITATION_COSTS = {"AH": 7.0, "M": 6.0, "ER": 9.0, "EH": 9.0}
WORD_COST = 0.0

SPHINX = Tuning(acoustic_scale=0.11)
NEURAL = Tuning(acoustic_scale=0.2)
CTC = Tuning(acoustic_scale=2.0)

SPHINX_CALIBRATION = None
NEURAL_CALIBRATION = None

TRAINED = Tuning(acoustic_scale=0.07), 0.0
TRAINED_DISCRETE = Tuning(acoustic_scale=0.4), 0.0
"""For models that users train, each with its word cost."""

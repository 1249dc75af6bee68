"""Models by name."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from wfst_asr.acoustic import sphinx
from wfst_asr.acoustic.classical import ClassicalScorer
from wfst_asr.acoustic.ctc import DELIMITER, CtcScorer
from wfst_asr.acoustic.tied import TiedMixtures
from wfst_asr.compiler.acoustics import Acoustics
from wfst_asr.errors import ModelError
from wfst_asr.features.cepstra import FrontEnd
from wfst_asr.hmm import Topology
from wfst_asr.io.files import PathLike
from wfst_asr.lexicon.spelling import Spelling
from wfst_asr.model import tunings
from wfst_asr.model.calibration import Calibration
from wfst_asr.model.files import MODEL_FILE, read_model
from wfst_asr.model.model import TRANSITION_SCALE, Model, english_dictionary

DEFAULT = "en-us"
BUILT_IN = (DEFAULT, "en-us-gmm")
NEURAL_FOLDER = Path(__file__).parents[1] / "models" / "en-us"


def load_model(model: Model | PathLike | None = None) -> Model:
    """A built-in model, a model folder, or a CTC model by its Hugging Face name or folder."""
    if isinstance(model, Model):
        return model
    name = DEFAULT if model is None else os.fspath(model)
    if name in BUILT_IN and not isinstance(model, os.PathLike):
        return neural_model() if name == DEFAULT else sphinx_model()
    if Path(name, MODEL_FILE).exists():
        return read_model(Path(name))
    if any(Path(name).glob("unfinished-*")):
        raise ModelError(f"the training of '{name}' has not finished; run the same command again, and it resumes")
    on_the_hub = isinstance(model, str) and re.fullmatch(r"[\w-]+/[\w.-]+", name) and not Path(name).parent.exists()
    if on_the_hub or Path(name, "vocab.json").is_file():
        return ctc_model(name)
    raise ModelError(f"'{name}' is not a model folder, a Hugging Face name, or one of {', '.join(BUILT_IN)}")


@cache
def neural_model() -> Model:
    """`en-us`. It has the states of `en-us-gmm`, so the two share graphs."""
    return replace(
        read_model(NEURAL_FOLDER), name=DEFAULT, tuning=tunings.NEURAL, calibration=Calibration.built_in(DEFAULT)
    )


@cache
def sphinx_model() -> Model:
    """`en-us-gmm`."""
    folder = sphinx.sphinx_file("en-us")
    tying, hmms, phone_of_unit = sphinx.read_definition(folder / "mdef")
    state_of_unit = np.zeros_like(phone_of_unit)
    state_of_unit[hmms] = np.arange(hmms.shape[1])
    stay = sphinx.read_stay_probabilities(folder / "transition_matrices")[phone_of_unit, state_of_unit]
    mixtures = TiedMixtures(
        sphinx.read_gaussians(folder / "means"),
        sphinx.read_gaussians(folder / "variances"),
        np.ascontiguousarray(sphinx.read_mixture_weights(folder / "sendump").transpose(0, 2, 1)),
        phone_of_unit,
    )
    topology = Topology.left_to_right(hmms, stay, scale=TRANSITION_SCALE)
    acoustics = Acoustics(tying, topology, tunings.FILLER_COSTS, hesitation_costs=tunings.HESITATION_COSTS)
    scorer = ClassicalScorer(FrontEnd(silence_share=0.3), mixtures, silent_units=acoustics.silence_units)
    return Model("en-us-gmm", scorer, acoustics, english_dictionary, tunings.SPHINX, Calibration.built_in("en-us-gmm"))


def ctc_model(name: str) -> Model:
    scorer = CtcScorer.open(name)
    tying, topology = scorer.structure()
    acoustics = Acoustics(tying, topology, {tying.phones.fillers[0]: 0.0}, delimiter=DELIMITER)
    return Model(
        name,
        scorer,
        acoustics,
        lambda: Spelling(tying.phones.names[1:], DELIMITER),
        tunings.CTC,
        Calibration.built_in("ctc"),
    )

"""Models by name."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from wfst_asr.acoustic.neural import NeuralScorer
from wfst_asr.acoustic.sphinx.files import sphinx_file
from wfst_asr.errors import ModelError
from wfst_asr.graph.foreign import NO_MODEL, TRANSITION_MODEL
from wfst_asr.graph.graph import Graph
from wfst_asr.io.files import PathLike
from wfst_asr.model.calibration import Calibration
from wfst_asr.model.files import MODEL_FILE, read_model
from wfst_asr.model.model import Model, english_dictionary
from wfst_asr.model.policy import NEURAL_POLICY
from wfst_asr.model.tuning import NEURAL, NEURAL_SILENCE_BOOST

DEFAULT = "en-us"
BUILT_IN = (DEFAULT, "en-us-gmm")
NEURAL_FOLDER = Path(__file__).parents[1] / "models" / "en-us"


def load_model(model: Model | PathLike | None = None, language: str = "") -> Model:
    """A built-in model; a folder of ours, of Sphinx or of sherpa-onnx; or a Hugging Face CTC model.

    `language` chooses an adapter, where a model has several.
    """
    if isinstance(model, Model):
        return model
    name = DEFAULT if model is None else os.fspath(model)
    if name in BUILT_IN and not isinstance(model, os.PathLike):
        return neural_model() if name == DEFAULT else gaussian_model()
    if (folder := Path(name)).joinpath(MODEL_FILE).exists():
        return read_model(folder)
    if any(folder.glob("unfinished-*")):
        raise ModelError(f"the training of '{name}' has not finished; run the same command again, and it resumes")
    from wfst_asr.acoustic.ctc import hub, onnx
    from wfst_asr.model.foreign import ctc_model, sphinx_model

    if any((folder / file).exists() for file in ("mdef", "means", "feat.params")):
        return sphinx_model(folder, language)
    if (folder / onnx.TOKENS_FILE).exists() or (folder / "model.onnx").exists():
        return ctc_model(onnx.onnx_scorer(folder))
    on_the_hub = isinstance(model, str) and re.fullmatch(r"[\w-]+/[\w.-]+", name) and not folder.parent.exists()
    if on_the_hub or any((folder / file).is_file() for file in hub.FILES):
        return ctc_model(hub.hub_scorer(name, language))
    if any(folder.rglob("final.mdl") if (folder / "graph").exists() else folder.glob("final.mdl")):
        raise ModelError(
            f"'{name}' is Kaldi's; compute its scores there, and run 'wfst-asr decode HCLG.fst scores.ark'"
        )
    raise ModelError(f"'{name}' is not a model folder, a Hugging Face name, or one of {', '.join(BUILT_IN)}")


def model_for(graph: Graph) -> Model:
    """Where the user names none."""
    model = load_model(graph.model if graph.model in BUILT_IN else DEFAULT)
    if graph.model in (NO_MODEL, TRANSITION_MODEL) or not (
        graph.fingerprint or graph.network.unit_count == model.acoustics.topology.unit_count
    ):
        from wfst_asr.model.foreign import model_of_scores

        return model_of_scores(
            TRANSITION_MODEL if graph.model == TRANSITION_MODEL else NO_MODEL, graph.network.unit_count
        )
    return model


@cache
def neural_model() -> Model:
    """`en-us`. It has the states of `en-us-gmm`, so the two share graphs."""
    model = read_model(NEURAL_FOLDER)
    assert isinstance(model.scorer, NeuralScorer)
    scorer = model.scorer.boosted(model.acoustics.silence_units, NEURAL_SILENCE_BOOST)
    return replace(
        model,
        name=DEFAULT,
        scorer=scorer,
        tuning=NEURAL,
        calibration=Calibration.built_in(DEFAULT),
        policy=NEURAL_POLICY,
    )


@cache
def gaussian_model() -> Model:
    """`en-us-gmm`."""
    from wfst_asr.model.foreign import sphinx_model

    return replace(sphinx_model(sphinx_file("en-us"), "en", english_dictionary), name=BUILT_IN[1])

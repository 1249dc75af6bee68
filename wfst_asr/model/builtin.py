"""Models by name."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path

from wfst_asr.acoustic.downloads import DOWNLOADS, LARGE, PARAKEET, download_in, downloaded
from wfst_asr.acoustic.neural import NeuralScorer
from wfst_asr.acoustic.pretrained import is_hub_name
from wfst_asr.acoustic.sphinx.files import sphinx_file
from wfst_asr.acoustic.whisper.networks import Whisper
from wfst_asr.acoustic.whisper.scorer import WhisperScorer
from wfst_asr.errors import ModelError
from wfst_asr.features import FRAME_RATE
from wfst_asr.graph.foreign import NO_MODEL, TRANSITION_MODEL
from wfst_asr.graph.graph import Graph
from wfst_asr.io.files import PathLike
from wfst_asr.lexicon.phonemiser import PhonemisedLexicon
from wfst_asr.model import tuning
from wfst_asr.model.calibration import Calibration
from wfst_asr.model.files import MODEL_FILE, read_model
from wfst_asr.model.model import Model, english_dictionary
from wfst_asr.model.policy import LARGE_POLICY, NEURAL_POLICY
from wfst_asr.text.language import DEFAULT as ENGLISH
from wfst_asr.text.language import language_of

DEFAULT = "en-us"
GAUSSIAN = "en-us-gmm"
BUILT_IN = {DEFAULT: "the default: small and fast", GAUSSIAN: "adapting to a speaker"}
NAMES = *BUILT_IN, *DOWNLOADS
NEURAL_FOLDER, HEAD_FOLDER = (Path(__file__).parents[1] / "models" / name for name in (DEFAULT, LARGE))


def load_model(model: Model | PathLike | None = None, language: str = "") -> Model:
    """A built-in or downloaded model; a folder of ours, of Sphinx or of sherpa-onnx; or a Hugging Face CTC model.

    `language` chooses an adapter, where a model has several, and the lexicon of a built-in one.
    """
    return in_language(model if isinstance(model, Model) else _named(model, language), language)


def in_language(model: Model, tag: str) -> Model:
    """A model that has the English dictionary hears another language through a lexicon of that language."""
    if not tag or (english := model.english or model).read_lexicon is not english_dictionary:
        return model
    return english if language_of(tag).code == ENGLISH else _abroad(english, tag.lower())


@lru_cache(64)
def _abroad(model: Model, tag: str) -> Model:
    calibration = model.calibration
    if isinstance(model.scorer, NeuralScorer | WhisperScorer):
        calibration = Calibration.built_in(f"{LARGE if isinstance(model.scorer, WhisperScorer) else DEFAULT} abroad")
    lexicon, code = partial(PhonemisedLexicon, tag), language_of(tag).code
    wider = replace(model.tuning, beam=tuning.ABROAD_BEAM, lattice_beam=tuning.ABROAD_LATTICE_BEAM)
    abroad = replace(model, read_lexicon=lexicon, language=code, tuning=wider, calibration=calibration, english=model)
    return replace(abroad, policy=replace(model.policy, decoder_beam=tuning.ABROAD_DECODER_BEAM))


def _named(model: PathLike | None, language: str) -> Model:
    name = DEFAULT if model is None else os.fspath(model)
    if name in BUILT_IN and not isinstance(model, os.PathLike):
        return neural_model() if name == DEFAULT else gaussian_model()
    folder = downloaded(name) if name in DOWNLOADS and not isinstance(model, os.PathLike) else Path(name)
    if download := download_in(folder):
        return (large_model if download == LARGE else parakeet_model)(folder.resolve())
    if (folder / MODEL_FILE).exists():
        return read_model(folder)
    if any(folder.glob("unfinished-*")):
        raise ModelError(f"the training of '{name}' has not finished; run the same command again, and it resumes")
    from wfst_asr.acoustic.ctc import hub, onnx
    from wfst_asr.model.foreign import ctc_model, sphinx_model

    if any((folder / file).exists() for file in ("mdef", "means", "feat.params")):
        return sphinx_model(folder, language)
    if (folder / onnx.TOKENS_FILE).exists() or (folder / "model.onnx").exists():
        return ctc_model(onnx.onnx_scorer(folder))
    on_the_hub = isinstance(model, str) and is_hub_name(name) and not folder.parent.exists()
    if on_the_hub or any((folder / file).is_file() for file in hub.FILES):
        return ctc_model(hub.hub_scorer(name, language))
    if any(folder.rglob("final.mdl") if (folder / "graph").exists() else folder.glob("final.mdl")):
        raise ModelError(
            f"'{name}' is Kaldi's; compute its scores there, and run 'wfst-asr decode HCLG.fst scores.ark'"
        )
    raise ModelError(f"'{name}' is not a model folder, a Hugging Face name, or one of {', '.join(NAMES)}")


def model_for(graph: Graph) -> Model:
    """Where the user names none."""
    model = load_model(graph.model if graph.model in NAMES else DEFAULT)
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
    scorer = model.scorer.boosted(model.acoustics.silence_units, tuning.NEURAL_SILENCE_BOOST)
    return replace(
        model,
        name=DEFAULT,
        scorer=scorer,
        tuning=tuning.NEURAL,
        calibration=Calibration.built_in(DEFAULT),
        policy=NEURAL_POLICY,
    )


@cache
def gaussian_model() -> Model:
    """`en-us-gmm`."""
    from wfst_asr.model.foreign import sphinx_model

    return replace(sphinx_model(sphinx_file("en-us"), "en", english_dictionary), name=GAUSSIAN)


@cache
def large_model(folder: Path) -> Model:
    """`large`: the head in the package, on the networks in that folder. It has the states of `en-us` too."""
    model = read_model(HEAD_FOLDER, {"whisper": NeuralScorer.restored})
    assert isinstance(model.scorer, NeuralScorer)
    scorer, calibration = WhisperScorer(model.scorer, Whisper.of(folder)), Calibration.built_in(LARGE)
    return replace(model, name=LARGE, scorer=scorer, tuning=tuning.LARGE, calibration=calibration, policy=LARGE_POLICY)


@cache
def parakeet_model(folder: Path) -> Model:
    """Its network is not opened until it is needed, so that building a graph has the memory to itself."""
    from wfst_asr.acoustic.ctc.onnx import TOKENS_FILE, OnnxNetwork, read_pieces
    from wfst_asr.acoustic.ctc.scorer import CtcScorer
    from wfst_asr.model.foreign import ctc_model

    pieces, network = read_pieces(folder / TOKENS_FILE), OnnxNetwork(folder / "model.onnx")
    model = ctc_model(CtcScorer(PARAKEET, pieces, network, FRAME_RATE / 8, language=ENGLISH))
    return replace(model, tuning=tuning.PARAKEET, calibration=Calibration.built_in(PARAKEET))

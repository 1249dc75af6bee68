"""A model as a folder. All of it is in one file, `model.bin`, so that replacing it is one atomic step."""

from __future__ import annotations

from dataclasses import asdict, fields
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from wfst_asr.acoustic.classical import ClassicalScorer
from wfst_asr.acoustic.discrete import DiscreteOutputs
from wfst_asr.acoustic.mixtures import Mixtures
from wfst_asr.acoustic.neural import NeuralScorer
from wfst_asr.acoustic.scorer import Scorer
from wfst_asr.acoustic.sphinx import sphinx_file
from wfst_asr.acoustic.tied import TiedMixtures
from wfst_asr.compiler.acoustics import Acoustics
from wfst_asr.context import Tying
from wfst_asr.errors import ModelError, Place
from wfst_asr.features.cepstra import FrontEnd
from wfst_asr.files import PathLike, starts_with
from wfst_asr.hmm import Topology
from wfst_asr.kernels import Array
from wfst_asr.lexicon.lexicon import Lexicon, SphinxDictionary
from wfst_asr.phones import POSITIONS, PhoneSet
from wfst_asr.recognizer.confidence import Calibration
from wfst_asr.recognizer.model import Model, Pronunciations, Tuning
from wfst_asr.storage import MAGIC, Format, nest, require, unnest, within

FORMAT = Format("model", 1, ModelError)
MODEL_FILE = "model.bin"

_OUTPUTS: dict[str, Any] = {"mixtures": Mixtures, "tied-mixtures": TiedMixtures, "discrete": DiscreteOutputs}


@cache
def english_dictionary() -> Pronunciations:
    return SphinxDictionary(sphinx_file("cmudict-en-us.dict"))


def check_destination(folder: PathLike) -> None:
    """Refuse, before any work is done, to put a model where something else is."""
    path = Path(folder)
    if (path.exists() and not path.is_dir()) or (
        (path / MODEL_FILE).exists() and not starts_with(path / MODEL_FILE, MAGIC)
    ):
        raise ModelError("something that is not a model is in the way, and will not be replaced", Place(str(folder)))


def save_model(model: Model, folder: PathLike) -> None:
    """Write a model. An older one there stays whole until the new one is, and other files stay too."""
    check_destination(folder)
    acoustics, scorer = model.acoustics, model.scorer
    meta: dict[str, Any] = {
        "phones": asdict(acoustics.phones),
        "costs": {name: getattr(acoustics, name) for name in ("filler_costs", "word_cost", "hesitation_costs")},
        "tuning": asdict(model.tuning),
        "calibration": model.calibration and asdict(model.calibration),
        "english": model.read_lexicon is english_dictionary,
    }
    arrays = {"hmm_of": acoustics.tying.hmm_of} | nest("topology", _arrays_of(acoustics.topology))
    if isinstance(scorer, ClassicalScorer):
        kind = next(name for name, outputs in _OUTPUTS.items() if isinstance(scorer.outputs, outputs))
        meta |= {"scorer": kind, "front_end": asdict(scorer.front_end)}
        arrays |= nest("scorer", _arrays_of(scorer)) | nest("outputs", _arrays_of(scorer.outputs))
    elif isinstance(scorer, NeuralScorer):
        meta["scorer"] = "neural"
        arrays |= nest("scorer", _arrays_of(scorer))
    else:
        raise ModelError(f"a model with a {type(scorer).__name__} cannot be saved")
    if not meta["english"]:
        arrays["lexicon"] = np.frombuffer(Lexicon().over(model.lexicon).to_text().encode(), np.uint8)
    FORMAT.save(Path(folder, MODEL_FILE), meta, arrays)


def read_model(folder: Path) -> Model:
    with FORMAT.load(folder / MODEL_FILE) as (meta, arrays):
        phones = PhoneSet(tuple(meta["phones"]["names"]), tuple(meta["phones"]["fillers"]))
        acoustics = Acoustics(Tying(phones, arrays["hmm_of"]), Topology(**unnest("topology", arrays)), **meta["costs"])
        _check_structure(acoustics)
        scorer = _scorer(meta, arrays, acoustics.topology.unit_count)
        lexicon = (
            english_dictionary
            if meta["english"]
            else partial(Lexicon.parse, arrays["lexicon"].tobytes().decode(), str(folder))
        )
        calibration = meta["calibration"] and Calibration(**meta["calibration"])
        return Model(str(folder), scorer, acoustics, lexicon, Tuning(**meta["tuning"]), calibration)


def _arrays_of(part: Any) -> dict[str, Array]:
    return {field.name: value for field in fields(part) if isinstance(value := getattr(part, field.name), np.ndarray)}


def _check_structure(acoustics: Acoustics) -> None:
    topology, table, phones = acoustics.topology, acoustics.tying.hmm_of, len(acoustics.phones.names)
    hmms, units = topology.hmms, topology.unit_count
    require(table.shape[1] == 1 + phones * POSITIONS and {table.shape[0], table.shape[2]} <= {1, phones}, "bad tying")
    require(within(table, 0, len(hmms)) and topology.optional_first.shape == (len(hmms),), "bad tying")
    require(within(hmms, -1, units) and (hmms[:, 0] >= 0).all() and (hmms[:, -1] < 0).all(), "bad HMMs")
    require(topology.exit_cost.shape == (units,) and (hmms[topology.optional_first, 1] >= 0).all(), "bad transitions")
    require(
        {*acoustics.phones.fillers, *acoustics.filler_costs, *acoustics.hesitation_costs}
        <= set(acoustics.phones.names),
        "bad fillers",
    )


def _scorer(meta: dict[str, Any], arrays: dict[str, Array], units: int) -> Scorer:
    if meta["scorer"] == "neural":
        neural = NeuralScorer(**unnest("scorer", arrays))
        require(neural.output_of_unit.shape == neural.log_priors.shape == (units,), "bad outputs")
        return neural
    outputs = _OUTPUTS[meta["scorer"]](**unnest("outputs", arrays))
    if isinstance(outputs, Mixtures):
        require(len(outputs.first) == units + 1 and within(outputs.first, 0, len(outputs.means) + 1), "bad mixtures")
        require((np.diff(outputs.first) > 0).all(), "bad mixtures")
    elif isinstance(outputs, TiedMixtures):
        require(outputs.codebook.shape == (units,) and within(outputs.codebook, 0, len(outputs.means)), "bad codebooks")
    scorer = ClassicalScorer(FrontEnd(**meta["front_end"]), outputs, **unnest("scorer", arrays))
    if not isinstance(outputs, TiedMixtures):  # a trial frame shows that all the shapes agree
        next(
            scorer.feature_scores(
                scorer.features(np.zeros((1, scorer.front_end.coefficients), np.float32)), np.array([units - 1])
            )
        )
    return scorer

"""A model as a folder. All of it is in one file, `model.bin`, so that replacing it is one atomic step."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wfst_asr.acoustic.classical import ClassicalScorer
from wfst_asr.acoustic.ctc.stored import restored_ctc
from wfst_asr.acoustic.neural import NeuralScorer
from wfst_asr.acoustic.scorer import Scorer
from wfst_asr.acoustic.whisper.scorer import WhisperScorer
from wfst_asr.arrays import Array
from wfst_asr.compiler.acoustics import Acoustics
from wfst_asr.context import Tying
from wfst_asr.errors import ModelError, Place
from wfst_asr.hmm import Topology
from wfst_asr.io.files import PathLike
from wfst_asr.io.outputs import Kind, check_output
from wfst_asr.io.storage import Format, arrays_of, nest, require, unnest, within
from wfst_asr.lexicon.graphemes import GraphemeLexicon
from wfst_asr.lexicon.lexicon import Lexicon
from wfst_asr.lexicon.pieces import Pieces
from wfst_asr.model.calibration import Calibration
from wfst_asr.model.model import Model, Pronunciations, english_dictionary
from wfst_asr.model.policy import CTC_POLICY, Policy
from wfst_asr.model.tuning import Tuning
from wfst_asr.phones import POSITIONS, PhoneSet
from wfst_asr.text.language import DEFAULT, language_with

FORMAT = Format("model", 3, ModelError)
MODEL_FILE = "model.bin"

ScorerReader = Callable[[dict[str, Any], dict[str, Array], int], Scorer]

SCORERS: dict[str, ScorerReader] = {
    "neural": NeuralScorer.restored,
    "ctc": restored_ctc,
    "whisper": WhisperScorer.restored,
    **dict.fromkeys(["mixtures", "tied-mixtures", "discrete"], ClassicalScorer.restored),
}
"""What makes each kind of scorer again from its `stored()` and the number of units. A user may add their own."""


def check_destination(folder: PathLike, kind: Kind = FORMAT.files) -> None:
    """Refuse, before any work is done, to put a model where something else is."""
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise ModelError("a model is a folder, and this file is in the way", Place(str(folder)))
    check_output(Path(folder, MODEL_FILE), kind)


def save_model(model: Model, folder: PathLike) -> None:
    """Write a model, with its policy and calibration. An older one there stays whole until the new one is."""
    check_destination(folder)
    acoustics, (scorer_meta, scorer_arrays) = model.acoustics, model.scorer.stored()
    meta: dict[str, Any] = {
        "phones": asdict(acoustics.phones),
        "costs": {name: getattr(acoustics, name) for name in ("filler_costs", "word_cost", "hesitation_costs")},
        "tuning": asdict(model.tuning),
        "calibration": asdict(model.calibration),
        "policy": asdict(model.policy),
        "pieces": acoustics.pieces and [acoustics.pieces.tokens, acoustics.pieces.blank],
        "language": model.language,
        "english": model.read_lexicon is english_dictionary,
    }
    arrays = {"hmm_of": acoustics.tying.hmm_of} | nest("topology", arrays_of(acoustics.topology))
    meta, arrays = meta | scorer_meta, arrays | scorer_arrays
    if not meta["english"]:
        arrays["lexicon"] = np.frombuffer(Lexicon().over(model.lexicon).to_text().encode(), np.uint8)
    FORMAT.save(Path(folder, MODEL_FILE), meta, arrays)


def read_model(folder: Path, scorers: Mapping[str, ScorerReader] = SCORERS) -> Model:
    with FORMAT.load(folder / MODEL_FILE) as (meta, arrays):
        if meta["version"] < 3:
            meta |= _from_older(meta)
        if meta["scorer"] not in scorers:
            raise ModelError(f"its scorer is a '{meta['scorer']}', which model.files.SCORERS lacks", Place(str(folder)))
        phones = PhoneSet(tuple(meta["phones"]["names"]), tuple(meta["phones"]["fillers"]))
        acoustics = Acoustics(
            Tying(phones, arrays["hmm_of"]),
            Topology(**unnest("topology", arrays)),
            **meta["costs"],
            pieces=meta["pieces"] and Pieces(*meta["pieces"]),
        )
        _check_structure(acoustics)
        scorer = scorers[meta["scorer"]](meta, arrays, acoustics.topology.unit_count)
        lexicon: Callable[[], Pronunciations] = english_dictionary
        if acoustics.pieces:
            lexicon = partial(GraphemeLexicon, acoustics.pieces)
        elif not meta["english"]:
            lexicon = partial(Lexicon.parse, arrays["lexicon"].tobytes().decode(), str(folder))
        calibration = Calibration.from_json(meta["calibration"])
        language = meta["language"] or (
            DEFAULT if meta["english"] else "" if acoustics.pieces else language_with(lexicon())
        )
        tuning, policy = Tuning(**meta["tuning"]), Policy(**meta["policy"])
        return Model(str(folder), scorer, acoustics, lexicon, tuning, calibration, language, policy)


def _from_older(meta: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 had no policy, and weighed other rivals. What format 2 knew of its own speech is kept."""
    tuning = dict(meta["tuning"])
    kind = "ctc" if meta.get("pieces") else "en-us" if meta["scorer"] == "neural" else "en-us-gmm"
    calibration = asdict(Calibration.built_in(kind))
    if meta["version"] == 2:
        old = meta["calibration"]
        calibration |= {name: {"linear": old[name]} for name in ("command_word", "dictated_word")}
        constant, *weights = (-weight for weight in old["other_sound"])  # it accepted at odds of 1 to 3
        calibration["other_sound"] = {"linear": [constant + math.log(3), *weights, 0, 0]}
    clear_speech = tuning.pop("clear_speech", -math.inf)
    tuning.pop("sensitivity", None)
    tuning |= {"cost_unit": tuning.pop("unfinished_cost", 16) / 16, "score_unit": tuning.pop("misfit", 3.5)}
    policy = replace(
        CTC_POLICY if kind == "ctc" else Policy(), clear_speech=clear_speech if clear_speech > -1e6 else None
    )
    older = {"pieces": meta.get("pieces"), "language": meta.get("language", "")}
    return older | {"calibration": calibration, "tuning": tuning, "policy": asdict(policy)}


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

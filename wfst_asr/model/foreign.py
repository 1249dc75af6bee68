"""Other toolkits' models, each as a `Model`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from wfst_asr.acoustic.ctc.scorer import CtcScorer
from wfst_asr.acoustic.scorer import Scorer
from wfst_asr.acoustic.sphinx.folder import read_folder
from wfst_asr.arrays import Array
from wfst_asr.compiler.acoustics import Acoustics
from wfst_asr.context import Tying
from wfst_asr.errors import AudioError
from wfst_asr.features import FRAME_RATE
from wfst_asr.graph.foreign import NO_MODEL
from wfst_asr.hmm import Topology
from wfst_asr.lexicon.graphemes import GraphemeLexicon
from wfst_asr.lexicon.lexicon import Lexicon
from wfst_asr.lexicon.pieces import WORD_START
from wfst_asr.model import tuning
from wfst_asr.model.calibration import Calibration, Regression
from wfst_asr.model.model import Model, Pronunciations
from wfst_asr.model.policy import CTC_POLICY
from wfst_asr.phones import PhoneSet
from wfst_asr.text.language import TAG, known_languages, language_of, language_spelled_with, language_with


def sphinx_model(folder: Path, language: str = "", read_lexicon: Callable[[], Pronunciations] | None = None) -> Model:
    """Its dictionary is the largest in the folder or, as CMU lays them out, beside it. That tells the language."""
    scorer, tying, hmms, stay = read_folder(folder)
    if not read_lexicon:
        places = (sorted([*place.glob("*.dict"), *place.glob("*.dic")]) for place in (folder, folder.resolve().parent))
        inside, beside = places
        found = inside or beside[: len(beside) == 1]
        lexicon = Lexicon.read(max(found, key=os.path.getsize)) if found else Lexicon()
        read_lexicon, language = partial(Lexicon().over, lexicon), language_with(lexicon) or language
    silence, *noises = tying.phones.fillers
    costs = dict.fromkeys(noises, tuning.NOISE_COST) | dict.fromkeys(noises[-1:], tuning.TALK_COST)
    hesitations = zip(language_of(language).hesitations if language else (), tuning.HESITATION_COSTS, strict=False)
    acoustics = Acoustics(
        tying,
        Topology.left_to_right(hmms, stay, scale=tuning.TRANSITION_SCALE),
        {silence: tuning.SILENCE_COST} | costs,
        hesitation_costs={phone: cost for phone, cost in hesitations if phone in tying.phones.index},
    )
    scorer, code = replace(scorer, silent_units=acoustics.silence_units), language and language_of(language).code
    return Model(str(folder), scorer, acoustics, read_lexicon, tuning.SPHINX, Calibration.built_in("en-us-gmm"), code)


def ctc_model(scorer: CtcScorer) -> Model:
    """Where it does not name its language, the words among its pieces may, or else its letters."""
    pieces, by_name = scorer.pieces, {one.name.lower(): one.code for one in known_languages()}
    named = by_name.get(scorer.language.lower()) or (
        TAG.fullmatch(scorer.language) and language_of(scorer.language).code
    )
    words = {token[1:].lower() for token in pieces.tokens if token.startswith(WORD_START)}
    language = named or (language_with(words) if words else language_spelled_with(pieces.letters))
    acoustics, calibration = Acoustics.of_pieces(pieces), Calibration.built_in("ctc")
    return Model(
        scorer.name, scorer, acoustics, partial(GraphemeLexicon, pieces), tuning.CTC, calibration, language, CTC_POLICY
    )


@dataclass(frozen=True)
class _SavedScores(Scorer):
    columns: int | None

    rate, frame_rate = 16_000, FRAME_RATE

    def scores(self, samples: Array, units: Array, first_frame: int = 0) -> Iterator[Array]:
        raise AudioError("this graph came from an FST, so give it scores (.ark, .scp or .npy), or name its --model")

    def normalised(self, matrix: Array) -> Array:
        """A graph need not use the last columns. Only a transition model says how many there should be."""
        return matrix[:, : self.columns]


def model_of_scores(name: str, columns: int) -> Model:
    """For a graph that came with no model. Nothing is known of its units, so a word's confidence is its posterior."""
    hmms = np.array([[0, *[-1] * (columns - 1)], range(columns)])
    acoustics = Acoustics(
        Tying.monophones(PhoneSet(("0", "any"), ("0",))), Topology.left_to_right(hmms, np.full(columns, 0.5)), {}
    )
    calibration = replace(Calibration.built_in("en-us-gmm"), dictated_word=Regression((0, 0, 1, 0, 0)))
    return Model(
        name, _SavedScores(columns if name == NO_MODEL else None), acoustics, Lexicon, tuning.KALDI, calibration
    )

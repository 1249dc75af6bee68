"""Training a classical model from recordings and their words, with no boundaries given."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from wfst_asr.corpus import Corpus
from wfst_asr.io.audio import sample_rate_of
from wfst_asr.io.files import PathLike
from wfst_asr.lexicon.lexicon import Lexicon
from wfst_asr.model import tuning as tunings
from wfst_asr.model.files import read_model, save_model
from wfst_asr.model.model import Model, Pronunciations, english_dictionary
from wfst_asr.progress import Progress, silent
from wfst_asr.train import inventory
from wfst_asr.train.calibrate import calibrated
from wfst_asr.train.recipe import Recipe, plan
from wfst_asr.train.run import Run
from wfst_asr.train.shards import extract_all, make_shards
from wfst_asr.train.work_folder import work_folder
from wfst_asr.workers import LOCAL, Workers

_MEAN_PRIOR_FRAMES = 100


def train(
    corpus: Corpus,
    output: PathLike,
    lexicon: Pronunciations | None = None,
    recipe: Recipe | None = None,
    *,
    workers: Workers = LOCAL,
    progress: Progress = silent,
) -> Model:
    """Train a model and save it in `output`. Utterances that cannot be used are added to `corpus.skipped`.

    Without a lexicon, phone models use the English dictionary. Run again after a kill, it resumes.
    """
    recipe = recipe or Recipe()
    if recipe.units == "word":
        own = inventory.whole_words(corpus)
    else:
        own = Lexicon().over(english_dictionary() if lexicon is None else lexicon).without_stress()
    utterances, spoken = inventory.pronounce_corpus(corpus, own)
    corpus.require(utterances)
    narrow = np.median([sample_rate_of(one.path) for one in utterances[:50]]) < 16_000
    front_end = recipe.front_end(recipe.rate or (8_000 if narrow else 16_000))
    speeds = recipe.speeds(len(utterances))

    with work_folder(output, utterances, (recipe, own.to_text(), lexicon and len(lexicon))) as folder:
        survey = extract_all(
            make_shards(utterances, spoken, folder),
            front_end,
            speeds,
            corpus,
            workers,
            progress,
        )
        front_end = replace(front_end, mean_prior=survey.mean, mean_prior_frames=_MEAN_PRIOR_FRAMES)
        speech_frames = sum(frames for _, frames in survey.speech)
        if recipe.units == "word":
            states, own_states = recipe.states or 3, inventory.word_states(survey.speech, lexicon, recipe.states)
        else:
            phones = sum(len(spoken[word][0].phones) for words, _ in survey.speech for word in words)
            states, own_states = recipe.states_for(speech_frames / phones), {}
        inventory.report_unheard(own, spoken, survey.speech)
        acoustics = inventory.plain_acoustics(own.phones(), states, own_states, in_context=recipe.tied)
        run = Run(recipe, survey.shards, workers, front_end, acoustics, speech_frames)
        corpus.skipped |= run.follow(
            plan(recipe, speech_frames, acoustics.topology.unit_count, len(speeds)), folder, progress
        )
        tuning, word_cost = tunings.TRAINED_DISCRETE if recipe.outputs == "discrete" else tunings.TRAINED
        acoustics = replace(run.acoustics, word_cost=word_cost)
        scorer = replace(run.scorer, silent_units=acoustics.silence_units)
        usable = [one for one in utterances if one.id not in corpus.skipped]
        save_model(calibrated(Model(str(output), scorer, acoustics, lambda: own, tuning), usable, recipe.seed), output)
    return read_model(Path(output))

"""The units of a new model before any tying: its phones or words, and their HMMs."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from wfst_asr.arrays import offsets
from wfst_asr.compiler.acoustics import Acoustics
from wfst_asr.compiler.pronouncer import MARKER, Pronouncer
from wfst_asr.context import Tying
from wfst_asr.corpus import Corpus, Utterance
from wfst_asr.errors import CorpusError, some_of
from wfst_asr.g2p.guesser import G2P
from wfst_asr.hmm import Topology
from wfst_asr.lexicon.lexicon import Lexicon, Pronunciation, report_guesses
from wfst_asr.model.model import FEWEST_WORDS_FOR_G2P, Pronunciations
from wfst_asr.model.tuning import TRANSITION_SCALE
from wfst_asr.phones import PhoneSet
from wfst_asr.text.words import word_key

log = logging.getLogger("wfst_asr")

MOST_CONTEXT_PHONES = 200
_SILENCE_COST = 0.7
_STATES_A_SECOND = 20


def whole_words(corpus: Corpus) -> Lexicon:
    """Each word as its own phone."""
    return Lexicon(
        {word: [word] for word in sorted({word_key(word) for one in corpus.utterances for word in one.words or ()})}
    )


def pronounce_corpus(
    corpus: Corpus, lexicon: Pronunciations
) -> tuple[list[Utterance], dict[str, Sequence[Pronunciation]]]:
    """The utterances whose words can all be said, and how. The rest join `corpus.skipped`."""
    words = sorted({word for one in corpus.utterances for word in one.words or ()})
    learn = len(lexicon) >= FEWEST_WORDS_FOR_G2P and any(word_key(word) not in lexicon for word in words)
    g2p = G2P.train(lexicon) if learn else None
    found, guessed = Pronouncer(lexicon, lambda: g2p).pronounce(words, droppable=True)
    spoken, usable = dict(zip(words, found, strict=True)), []
    # Silence may come between any two words, and can stand for a noise. It cannot stand for an unknown word.
    noises = {word for word in words if not spoken[word] and MARKER.fullmatch(word) and "unk" not in word.lower()}
    for written in corpus.utterances:
        utterance = replace(written, words=tuple(word for word in written.words or () if word not in noises))
        if not utterance.words:
            corpus.skipped[utterance.id] = "the transcript is empty"
        elif missing := [word for word in dict.fromkeys(utterance.words) if not spoken[word]]:
            corpus.skipped[utterance.id] = f"not in the lexicon: {some_of(missing, 5)}"
        else:
            usable.append(utterance)
    report_guesses(guessed)
    return usable, spoken


def word_states(
    utterances: Sequence[tuple[Sequence[str], int]], lexicon: Pronunciations | None, states: int | None
) -> dict[str, int]:
    """States for each whole word: by its phones if the lexicon has it, or else by how long it lasts.

    `utterances` has the words of each recording and its frames of speech, which are shared out by letters.
    """
    lengths: dict[str, list[float]] = {}
    for words, frames in utterances:
        for word in words:
            lengths.setdefault(word_key(word), []).append(
                frames * (len(word) + 2) / sum(len(other) + 2 for other in words)
            )
    by_time = {
        word: int(np.clip(round(float(np.median(frames)) / 100 * _STATES_A_SECOND), 3, 40))
        for word, frames in lengths.items()
    }
    return {
        word: (states or 3) * len(lexicon[word][0].phones) if lexicon and word in lexicon else count
        for word, count in by_time.items()
    }


def plain_acoustics(
    phone_names: Sequence[str], states: int, own_states: Mapping[str, int], *, in_context: bool
) -> Acoustics:
    """Untied HMMs. Silence is the lexicon's own `SIL` or `sil`, or a new phone."""
    silence = "sil" if "sil" in phone_names and "SIL" not in phone_names and not own_states else "SIL"
    phones = PhoneSet((silence, *(name for name in phone_names if name != silence)), (silence,))
    if in_context and len(phones.names) > MOST_CONTEXT_PHONES:
        raise CorpusError(
            f"the lexicon's {len(phones.names)} phones are past the limit of {MOST_CONTEXT_PHONES} for units in context"
        )
    counts = np.array([own_states.get(name, states) for name in phones.names])
    depth = np.arange(counts.max())
    hmms = np.where(depth < counts[:, None], offsets(counts)[:-1, None] + depth, -1)
    topology = Topology.left_to_right(hmms, np.full(counts.sum(), 0.6), scale=TRANSITION_SCALE)
    return Acoustics(Tying.monophones(phones), topology, {silence: _SILENCE_COST})


def report_unheard(lexicon: Lexicon, spoken: Pronunciations, speech: Sequence[tuple[Sequence[str], int]]) -> None:
    heard = {
        phone
        for word in {word for words, _ in speech for word in words}
        for one in spoken[word]
        for phone in one.phones
    }
    if unheard := [phone for phone in lexicon.phones() if phone not in heard and phone.upper() != "SIL"]:
        log.warning("no recording has %s, so words with them will be poorly recognised", some_of(unheard, 40))

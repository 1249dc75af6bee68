"""Parts of the acoustic side, each against another implementation or a known answer."""

import numpy as np
import pocketsphinx
import pytest
from benchmarks.data import RATE, transcribed
from build_filters import BANKS
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import wfst_asr as asr
from wfst_asr.acoustic.sphinx.files import sphinx_file
from wfst_asr.features.spectrum import STORED_FILTERS
from wfst_asr.lm.sphinx import SphinxTrigram
from wfst_asr.phones import Position
from wfst_asr.train.adapt import _estimate
from wfst_asr.train.transforms import lda


@pytest.fixture(scope="module")
def sphinx_alignments(shared):
    """PocketSphinx's own words, phones and tied states for some real sentences."""
    decoder, found = pocketsphinx.Decoder(lm=None, bestpath=False, loglevel="FATAL"), []
    for samples, text in zip(*transcribed("librispeech-dev", every=16), strict=True):
        if all(map(decoder.lookup_word, text.split())):
            decoder.set_align_text(text)
            for second_pass in False, True:
                if second_pass:
                    decoder.set_alignment()
                decoder.start_utt()
                decoder.process_raw((samples * 32767).astype("<i2").tobytes(), full_utt=True)
                decoder.end_utt()
            words = [
                (word.name, word.start, [(phone.name, [int(state.name) for state in phone]) for phone in word])
                for word in decoder.get_alignment()
            ]
            found.append((samples, text, words))
    assert len(found) > 6
    return found


def test_the_sphinx_definition_gives_each_triphone_the_states_that_pocketsphinx_does(sphinx_alignments, gmm):
    acoustics, same = gmm.acoustics, []
    for _, _, words in sphinx_alignments:
        phones = [
            (name, units, Position((at == 0) * Position.BEGIN + (at == len(spoken) - 1) * Position.END))
            for _, _, spoken in words
            for at, (name, units) in enumerate(spoken)
        ]
        names = ["SIL", *("SIL" if name.startswith("+") else name for name, _, _ in phones), "SIL"]
        for left, (name, units, position), right in zip(names, phones, names[2:], strict=False):
            if name not in acoustics.phones.fillers:
                index = acoustics.phones.index
                hmm = acoustics.tying.hmm_of[index[left], acoustics.phones.label(name, position), index[right]]
                same.append(acoustics.topology.hmms[hmm, :3].tolist() == units)
    assert len(same) > 400 and all(same)


@pytest.mark.parametrize(("model", "share"), [("en-us-gmm", 0.96), ("en-us", 0.885)])
def test_word_times_are_those_of_pocketsphinx(model, share, sphinx_alignments):
    errors = []
    for samples, text, words in sphinx_alignments:
        ours = asr.Recognizer([text], model=model, sensitivity=1).decode(samples, rate=RATE).words
        theirs = [start / 100 for name, start, _ in words if name[0] not in "<[+"]
        errors += [abs(word.start - start) for word, start in zip(ours, theirs, strict=True)]
    assert np.mean(np.array(errors) < 0.035) > share


def test_the_trigram_is_looked_up_in_place_as_pocketsphinx_does(shared):
    ours, theirs = SphinxTrigram(path := sphinx_file("en-us.lm.bin")), pocketsphinx.NGramModel.readfile(str(path))
    words = ["<s>", *" ".join(transcribed("librispeech-dev", every=20)[1]).split()]
    trigrams = [
        words[at : at + 3]
        for at in range(len(words) - 2)
        if ours.unigram_costs(words[at + 1 : at + 3]).max() < 17
        and (not at or ours.unigram_costs(words[at : at + 1]) < 17)
    ]
    assert len(trigrams) > 150
    assert [ours.cost(tuple(one)) for one in trigrams] == pytest.approx(
        [-theirs.prob(one[::-1]) * np.log(1.0001) for one in trigrams], abs=0.01
    )


def test_lda_finds_the_directions_that_scikit_learn_does():
    random = np.random.default_rng(0)
    classes = random.integers(6, size=4_000)
    points = (random.normal(size=(6, 8))[classes] + random.normal(size=(4_000, 8))) @ random.normal(size=(8, 8))
    ours = points @ lda(np.bincount(classes), np.eye(6)[classes].T @ points, points.T @ points, 4)
    theirs = LinearDiscriminantAnalysis(solver="eigen", n_components=4).fit_transform(points, classes)
    assert np.abs(np.corrcoef(ours.T, theirs.T).diagonal(4)) == pytest.approx(1, abs=1e-3)


def test_fmllr_undoes_a_known_distortion():
    random, count = np.random.default_rng(0), 200_000
    means, variances = (
        random.normal(0, 2, (30, 4))[(unit := random.integers(30, size=count))],
        random.uniform(0.5, 2, (30, 4))[unit],
    )
    true = np.c_[np.eye(4) + random.normal(0, 0.2, (4, 4)), random.normal(size=4)]
    heard = np.c_[
        np.linalg.solve(true[:, :4], (random.normal(means, np.sqrt(variances)) - true[:, 4]).T).T, np.ones(count)
    ]
    squares = np.stack([(heard.T / column) @ heard for column in variances.T])
    assert _estimate(squares, (means / variances).T @ heard, count) == pytest.approx(true, abs=0.02)


def test_the_stored_mel_filters_are_librosas():
    with np.load(STORED_FILTERS) as stored:
        assert all(stored[bank.name] == pytest.approx(bank.designed(), abs=1e-8) for bank in BANKS)

"""Other toolkits' models and graphs, against those toolkits."""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pocketsphinx
import soundfile

import wfst_asr as asr
from benchmarks import kaldi_peer, sphinx_peer
from benchmarks.data import DATA, RATE, SPEECH, transcribed, word_error_rate
from benchmarks.measure import Figures, seconds_of, timed
from wfst_asr.corpus import read_corpus
from wfst_asr.grammar.read import phrase_grammar
from wfst_asr.io.tables import read_table

SPANISH = DATA / "models" / "sphinx-es"


def spanish() -> Figures:
    """Sphinx's Spanish model with the sentences of `voices-es` as a phrase list, against PocketSphinx."""
    recordings, sentences = transcribed("voices-es")
    ours, grammar = asr.Recognizer(sentences, model=SPANISH), phrase_grammar(sentences)
    bare = pocketsphinx.Decoder(
        hmm=str(SPANISH), dict=str(SPANISH / "es.dict"), lm=None, bestpath=False, loglevel="FATAL"
    )
    peer = sphinx_peer.grammar_decoder(grammar, bare)
    ours.warm_up()
    figures, runs = {}, {"wfst-asr": [], "pocketsphinx": []}
    for samples in recordings:
        runs["wfst-asr"].append(timed(lambda samples=samples: ours.decode(samples, rate=RATE).text))
        runs["pocketsphinx"].append(timed(sphinx_peer.transcribe, peer, samples))
    for name, run in runs.items():
        figures[f"{name} right, of {len(run)}"] = sum(one[0] == said for one, said in zip(run, sentences, strict=True))
        figures[f"{name} rtf"] = sum(seconds for _, seconds in run) / seconds_of(recordings)
    unlisted = (asr.Recognizer(set(sentences) - {said}, model=ours.model) for said in sentences)
    accepted = sum(other.decode(samples, rate=RATE).ok for other, samples in zip(unlisted, recordings, strict=True))
    return figures | {"accepted when not listed": accepted}


def kaldi_graph() -> Figures:
    """Best paths equal to latgen-faster-mapped's, on an AN4 system that Kaldi trains."""
    with tempfile.TemporaryDirectory() as name:
        words = _prepare_an4(folder := Path(name))
        kaldi_peer.run(Path(__file__).with_name("kaldi_an4.sh").read_text(), name)
        command = [sys.executable, "-m", "wfst_asr", "decode", "HCLG.fst", "scores.scp", "--transitions", "final.mdl"]
        (folder / "ours").write_bytes(subprocess.check_output(command, cwd=folder))
        ours, best, faster = (read_table(folder / file) for file in ("ours", "best.int", "faster.int"))
    theirs = {key: " ".join(words[int(label)] for label in path.split()) for key, path in best.items()}
    truth = read_table(SPEECH / "an4" / "test" / "text")
    return {
        "utterances": len(theirs),
        "same_paths": float(np.mean([ours[key] == path for key, path in theirs.items()])),
        # an4.lm gives O and OH the same probability, so nothing but rounding chooses between them.
        "same_paths, O as OH": float(np.mean([_untied(ours[key]) == _untied(path) for key, path in theirs.items()])),
        "same_paths of Kaldi's decode-faster-mapped": float(np.mean([faster[key] == best[key] for key in best])),
        "wer": word_error_rate(list(truth.values()), [ours[key] for key in truth]),
    }


def _untied(sentence: str) -> list[str]:
    return ["OH" if word == "O" else word for word in sentence.split()]


def _prepare_an4(folder: Path) -> list[str]:
    """What Kaldi's recipe starts from. Returns the word of each label."""
    lexicon, parts = asr.Lexicon.read(SPEECH / "an4" / "an4.dic"), {}
    words, phones = ["<eps>", *map(str.upper, lexicon), "#0", "<s>", "</s>"], ["<eps>", "SIL", *lexicon.phones()]
    for part in "train", "test":
        parts[part] = sorted(read_corpus(SPEECH / "an4" / part).utterances, key=lambda one: one.id)
        for one in parts[part]:
            soundfile.write(folder / f"{one.id}.wav", one.samples(RATE), RATE)
    # Each pronunciation ends in a disambiguation symbol of its own, and the first of those stands for back-off.
    arcs, alike = ["0 0 1 0 0.7", f"0 0 {len(phones)} {words.index('#0')}", "0"], Counter()
    for word, spoken in ((key, one.phones) for key in lexicon for one in lexicon[key]):
        alike[spoken] += 1
        labels, states = [*map(phones.index, spoken), len(phones) + alike[spoken]], range(len(arcs), 10**6)
        for at, label in enumerate(labels):
            ends = at and states[at], states[at + 1] * (at + 1 < len(labels))
            arcs.append(f"{ends[0]} {ends[1]} {label} {words.index(word.upper()) * (not at)}")
    real = range(1, len(phones))
    lines = {
        **{f"{part}.scp": [f"{one.id} {one.id}.wav" for one in listed] for part, listed in parts.items()},
        "train.int": [
            " ".join([one.id, *(str(words.index(word.upper())) for word in one.words)]) for one in parts["train"]
        ],
        "words.txt": [f"{word} {label}" for label, word in enumerate(words)],
        "topo": [kaldi_peer.topology(real, 3)],
        "sets": real,
        "roots": [f"shared split {phone}" for phone in real],
        "disambig": range(len(phones), len(phones) + max(alike.values()) + 1),
        "L.txt": arcs,
    }
    for name, rows in lines.items():
        (folder / name).write_text("".join(f"{row}\n" for row in rows))
    shutil.copy(SPEECH / "an4" / "an4.lm", folder / "lm")
    return words


BENCHMARKS = spanish, kaldi_graph

import random

import pynini
from helpers import shortest

import wfst_asr as asr
from wfst_asr.g2p.guesser import english_g2p


def pronounce(word):
    """A made-up spelling system with a digraph, a letter for two phones, and a rule that looks ahead."""
    return " ".join(word.replace("sh", "S").replace("x", "ks").replace("ci", "si").replace("c", "k"))


def test_it_learns_any_spelling_system_and_survives_saving(tmp_path):
    chance = random.Random(0)
    words = list(
        {"".join(chance.choices(["sha", "xi", "ci", "ca", "ta", "si", "mo", "ko"], k=4)): 0 for _ in range(900)}
    )
    asr.G2P.train(asr.Lexicon({word: pronounce(word) for word in words[100:]})).save(tmp_path / "toy.g2p")
    model = asr.G2P.load(tmp_path / "toy.g2p")
    assert [" ".join(model.guess(word)[0].phones) for word in words[:100]] == [pronounce(word) for word in words[:100]]

    fst = model.to_fst()
    labels, _ = shortest(pynini.compose(pynini.accep("c i x i", token_type=fst.input_symbols()), fst))
    assert " ".join(fst.output_symbols().find(label) for label in labels) == "s i k s i"


def test_english_guesses():
    guesses = [" ".join(english_g2p().guess(word)[0].phones) for word in ("zigbee", "Snörkit", "thrumbling")]
    assert guesses == ["Z IH G B IY", "S N AO R K IH T", "TH R AH M B L IH NG"]
    assert english_g2p().guess("да") == []

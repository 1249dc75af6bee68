import bz2
import gzip
import json
import math

import numpy as np
import pocketsphinx
import pytest
from helpers import shortest

import wfst_asr as asr
from wfst_asr.acoustic.sphinx.files import sphinx_file
from wfst_asr.fst.openfst import compose, to_fst
from wfst_asr.fst.table import ArcTable
from wfst_asr.lm.arpa import write_arpa
from wfst_asr.lm.estimate import train_ngrams
from wfst_asr.lm.text import Text

ARPA = """\\data\\
ngram 1=4
ngram 2=2

\\1-grams:
-99 <s> -0.5
-0.6 </s>
-0.5 GO -0.25
-0.7 STOP

\\2-grams:
-0.1 <s> GO
-0.2 GO </s>

\\end\\
"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("prose.txt", "Made by hand; see the \\data\\ line.\n" + ARPA),
        ("padded.arpa", ARPA.replace("ngram 1=4", "ngram  1 =     4").replace(" <s>", "\t<S>")),
        ("tight.arpa", "\ufeff" + ARPA.replace("\n\n", "\n").replace("\n", "\r\n")),
        ("empty-order.arpa", ARPA.replace("2=2", "2=2\nngram 3=0").replace("\\end", "\\3-grams:\n\\end")),
        ("packed.arpa.gz", gzip.compress(ARPA.encode())),
        ("packed.lm.bz2", bz2.compress(ARPA.encode())),
    ],
    ids=range(6),
)
def test_arpa_as_tools_write_it_works_in_place_of_a_grammar(name, content, write, gmm):
    graph = asr.Recognizer(write(name, content), model=gmm, strict=True).graph
    assert graph.language_model.sentence_cost(["go", "stop"]) == pytest.approx((0.1 + 0.25 + 0.7 + 0.6) * math.log(10))


def test_only_spaces_and_tabs_divide_words(write):
    model = asr.read_language_model(write("m.arpa", ARPA.replace("GO", "no\u00a0break").replace("STOP", "Šà\u0085")))
    assert model.words[4:] == ["no\u00a0break", "Šà\u0085"]


def test_words_with_no_pronunciation_are_counted_and_reported(write, gmm, caplog):
    graph = asr.Recognizer(write("m.arpa", ARPA.replace("STOP", "停")), model=gmm).graph
    assert graph.guessed == {"停": []}
    assert "1 word(s) of the language model have no pronunciation" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ARPA[:-20], "cut short"),
        (ARPA.replace("2=2", "2=3"), "declares 3 2-grams, but there are 2"),
        (ARPA.replace("-0.7", "-0,7"), "m.arpa:9: '-0,7' is not a log10 probability"),
        (ARPA.replace("-0.2 GO", "-0.2 WENT"), "m.arpa:13: 'WENT' has no unigram"),
        (ARPA.replace("-0.1 <s>", "-0.1"), "m.arpa:12: expected a probability, 2 words"),
    ],
    ids=range(5),
)
def test_errors_name_the_cause(content, message, write):
    with pytest.raises(asr.AsrError, match=message):
        asr.read_language_model(write("m.arpa", content))


@pytest.mark.parametrize(
    ("order", "smoothing", "name"),
    [(1, "kneser-ney", "m.arpa"), (4, "kneser-ney", "m.arpa.gz"), (2, "none", "m.arpa.xz")],
)
def test_a_model_survives_writing(order, smoothing, name, tmp_path):
    model = train_ngrams(Text.from_sentences(["a b c 5% a", "b c a"]), order, smoothing)
    write_arpa(model, tmp_path / name)
    again = asr.read_language_model(tmp_path / name)
    for sentence in ["b", "c", "a"], ["5%", "a"]:
        assert again.sentence_cost(sentence) == pytest.approx(model.sentence_cost(sentence), rel=1e-5)


def test_kenlms_scores(shared):
    model = asr.read_language_model(shared / "formats/arpa/kenlm/test.arpa")
    for case in json.loads((shared / "formats/arpa/kenlm/expected_scores.json").read_text())["cases"]:
        words, scores = zip(*case["steps"], strict=True)
        assert (
            model.costs(model.labels([*case["context"], *words]))[-len(words) :] / -math.log(10)
        ).tolist() == pytest.approx(scores, abs=1e-4)


def test_kaldis_costs_through_g(shared):
    folder = shared / "formats/arpa/kaldi"
    expected, model = (
        json.loads((folder / "expected_scores.json").read_text()),
        asr.read_language_model(folder / "input.arpa"),
    )
    for sentence, cost in expected["input.arpa"].items():
        labels, steps = model.labels(sentence.split()), np.arange(len(sentence.split()))
        line = ArcTable.build(start=0, final=np.r_[steps + np.inf, 0], source=steps, target=steps + 1, input=labels)
        assert shortest(compose(to_fst(line), to_fst(model.acceptor())))[1] == pytest.approx(cost, abs=1e-3)
    no_start = asr.read_language_model(folder / "missing_bos.arpa")
    unigrams = no_start.costs(no_start.labels(["a", "</s>"])).sum()
    assert no_start.sentence_cost(["a"]) == pytest.approx(unigrams) and unigrams < 30


def test_every_public_model_compiles(shared, gmm):
    paths = [
        path
        for path in (shared / "formats/arpa").rglob("*.*")
        if path.suffix not in (".upstream", ".json") and path.stem != "missing_bos"
    ]
    assert len(paths) > 12
    for path in paths:
        assert len(asr.Recognizer(path, model=gmm).graph.network.records) > 20, path


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("en-us.lm.bin", "<s> it was the best of zebra times </s>"),
        ("en-us-phone.lm.bin", "<s> DH AH K AE T ZH ZH </s>"),
    ],
)
def test_the_sphinx_trie_scores_as_pocketsphinx_does(name, text, write):
    ours, theirs, words = (
        asr.read_language_model(sphinx_file(name)),
        pocketsphinx.NGramModel.readfile(str(sphinx_file(name))),
        text.split(),
    )
    expected = [-math.log(1.0001) * theirs.prob(words[max(end - 3, 0) : end][::-1]) for end in range(2, len(words) + 1)]
    assert ours.costs(ours.labels(words))[1:].tolist() == pytest.approx(expected, abs=2e-3)
    with pytest.raises(asr.AsrError, match="truncated"):
        asr.read_language_model(write("cut.bin", sphinx_file(name).read_bytes()[:800_000]))


def test_odd_spaces_neither_make_words_nor_join_them(write):
    with pytest.raises(asr.AsrError, match=r"odd.arpa:7: a vertical tab"):
        asr.read_language_model(write("odd.arpa", ARPA.replace("-0.6 </s>", "-0.6 \v 0")))
    assert Text.from_sentences(["turn\N{NO-BREAK SPACE}on"]).words[-2:] == ["turn", "on"]

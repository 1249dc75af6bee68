"""The English models, with another language's lexicon."""

import subprocess
import sys

import numpy as np
import pytest
from benchmarks import languages
from benchmarks.data import word_error_rate
from benchmarks.errors import decided
from helpers import CLIP, CLIP_TEXT, HOME, listen

import wfst_asr as asr
from wfst_asr.lexicon.ipa import nearest_english
from wfst_asr.lexicon.phonemiser import PhonemisedLexicon
from wfst_asr.text.numerals import cldr_numerals


def grammar_in(tag, rule):
    return asr.parse_grammar(f"#JSGF V1.0 UTF-8 {tag}; grammar g; public <a> = {rule};")


@pytest.mark.parametrize(("name", "least_right", "most_accepted"), [("en-us", 0.67, 0.5), ("large", 0.87, 0.17)])
def test_a_slot_of_150_in_real_sentences(shared, large, name, least_right, most_accepted):
    recordings = [one for code in languages.HALVES[1] for one in list(languages.slot_trials(code))[::3]]
    found = list(decided(asr.load_model(name), recordings, [0.5]))
    right = np.mean([one.right[0] for one in found if one.is_inside])
    accepted = np.mean([one.ok[0] for one in found if not one.is_inside])
    assert right >= least_right and accepted <= most_accepted, (right, accepted)


def test_the_option_the_header_a_saved_graph_and_a_stream_agree(shared, large, cli, write, tmp_path):
    one, *others = languages.utterances("de")[:10]
    listed = write("sätze.txt", "\n".join(" ".join(sentence.words) for sentence in (one, *others)))
    (shown,) = cli("decode", listed, one.path, "--language", "de", "--model", "large", "--json").json
    assert shown["text"] == " ".join(one.words)
    asr.Recognizer(grammar_in("de-DE", shown["text"])).graph.save(tmp_path / "de.wfst")
    recognizer = asr.Recognizer(tmp_path / "de.wfst", model="large")
    assert [result.text for result in listen(recognizer, one.samples(16_000))] == [shown["text"]]
    recognizer.set_grammar(HOME)
    recognizer.set_grammar(grammar_in("en", CLIP_TEXT))
    assert recognizer.decode(CLIP).ok and recognizer.model is large


def test_dictation_has_word_times(shared, large):
    chosen, recognizer = languages.utterances("it")[:8], asr.Recognizer("dictation", model=large, language="it")
    results = [recognizer.decode(one.path) for one in chosen]
    assert word_error_rate([" ".join(one.words) for one in chosen], [one.text for one in results]) < 10
    assert all(word.start < word.end for one in results for word in one.words) and results[0].written[0].isupper()
    assert (
        " ".join(one.text for one in listen(recognizer, chosen[0].samples(16_000))).split()[:2]
        == results[0].text.split()[:2]
    )
    with pytest.raises(asr.AsrError, match="--model large"):
        asr.Recognizer("dictation", language="it")


def test_a_real_negation_is_not_passed_over(shared, large):
    spoken = [one for one in languages.utterances("ru") if "не" in one.words]
    accepted = [
        asr.Recognizer(grammar_in("ru", " ".join(word for word in one.words if word != "не")), model=large)
        .decode(one.path)
        .ok
        for one in spoken
    ]
    assert len(spoken) > 5 and sum(accepted) <= 0


@pytest.mark.parametrize(
    ("tag", "said", "number"),
    [("ru", "двадцать одна", 21), ("pl", "trzysta czterdzieści dwa", 342), ("tr", "yüz", 100), ("sv", "minus fem", -5)],
)
def test_numbers_come_from_cldr(tag, said, number):
    assert grammar_in(tag, "<-10..400> {n}").parse(said).slots == {"n": number}


@pytest.mark.parametrize("code", ["ak", "ga", "hu", "lt", "su", "zu", "pl", "ru", "tr"])
def test_no_word_of_cldrs_stands_for_two_numbers(code):
    said = [way for number in range(101) for way in cldr_numerals(code).cardinals(number)]
    assert all(said) and len(set(said)) == len(said) > 100


def test_a_digit_keeps_the_form_that_it_has_before_a_noun():
    assert "két" in cldr_numerals("hu").cardinals(2) and "dhá" in cldr_numerals("ga").cardinals(2)


def test_letter_case_follows_the_language():
    recognizer = asr.Recognizer(grammar_in("tr", "(ILIK | İLİK) {word}"))
    assert [recognizer.graph.grammar.parse(said).slots["word"] for said in ("ılık", "İlik")] == ["ILIK", "İLİK"]
    assert not list(recognizer.cascade().sound_alikes())


@pytest.mark.parametrize(
    ("tag", "message"), [("zh", "without spaces"), ("ja-JP", "without spaces"), ("xx", "does not know")]
)
def test_a_language_that_cannot_work_is_refused(tag, message):
    with pytest.raises(asr.AsrError, match=message):
        asr.Recognizer(["ni hao"], language=tag)


def test_the_missing_extra_is_named_unless_the_lexicon_has_every_word(write):
    script = "import sys; sys.modules['espeakng_loader'] = None; from wfst_asr.cli import main; main()"
    command = [sys.executable, "-c", script, "info", write("a.txt", "licht"), "--language", "de"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and "'.[languages]'" in done.stderr
    subprocess.run([*command, "--lexicon", write("a.dict", "licht l ɪ ç t")], check=True)


def test_a_clitic_is_not_its_letters_name():
    assert PhonemisedLexicon("pl")["w"][0].phones in [("F",), ("V",)]


def test_every_sound_of_the_phonemiser_has_english_phones(shared):
    for code in (*languages.HALVES[0], *languages.HALVES[1]):
        words = {word for one in languages.utterances(code) for word in one.words}
        heard = {
            phone for word in words for way in PhonemisedLexicon(code).ipa(word) for phone in nearest_english(way)[0][0]
        }
        assert heard <= set(asr.load_model().acoustics.phones.names), code


@pytest.mark.parametrize(
    "entry",
    [
        "qx\t0.99\t0.1\t1.0\t1.0\tcʰ ɪ tʃ ə n",
        "qx\tk ɪ t͡ʃ ə n",
        "qx\t/ˈhɔl/, /ˈkɪtʃən/",
        '<lexicon version="1.0" alphabet="ipa" xml:lang="de">'
        "<lexeme><grapheme>qx</grapheme><phoneme>ˈkɪt͡ʃn̩</phoneme></lexeme></lexicon>",
    ],
    ids=["Montreal", "WikiPron", "ipa-dict", "PLS"],
)
def test_a_lexicon_may_be_in_the_ipa(entry, write):
    recognizer = asr.Recognizer(["turn on the qx light"], lexicon=write("own.dict", entry))
    assert recognizer.decode(CLIP).ok


def test_a_slip_in_cmudicts_phones_is_not_taken_for_the_ipa():
    with pytest.raises(asr.AsrError, match="no phone 'tt'"):
        asr.Recognizer(["cat"], lexicon={"cat": "k ae tt"})


def test_info_shows_the_ipa(cli, write):
    assert cli("info", write("a.txt", "Licht"), "--language", "de", "--json").json[0]["ipa"]["Licht"] == ["/lɪçt/"]
    assert cli("info", write("b.txt", "blick zint"), "--json").json[0]["ipa"]["zint"] == ["/zɪnt/"]


def test_montreals_diphthongs_and_a_phrase_in_a_lexicon(write):
    entries = "go\tɡ ow\nhouse\th aw s\nboy\tb ɔj\n<unk>\tspn\nnew york\t/nu jɔɹk/"
    recognizer = asr.Recognizer(["go"], lexicon=write("own.dict", entries))
    ways = [recognizer.pronunciations(word)[0][0] for word in ("go", "house", "boy", "new")]
    assert ways == ["G OW", "HH AW S", "B OY", "N UW"]


def test_a_turkish_lexicon_and_a_tag_of_three_letters():
    recognizer = asr.Recognizer(["ışık"], language="tur", lexicon={"Işık": "M AA"})
    assert recognizer.language == "tr" and recognizer.pronunciations("ışık")[0] == ["M AA"]

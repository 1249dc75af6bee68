import pytest
from helpers import CLIP, jsgf

import wfst_asr as asr
from wfst_asr.lexicon.ipa import english_phones, from_x_sampa


def pls(*lexemes, encoding="UTF-8"):
    body = "".join(f"<lexeme>{lexeme}</lexeme>\n" for lexeme in lexemes)
    root = (
        '<lexicon version="1.0" xmlns="http://www.w3.org/2005/01/pronunciation-lexicon" alphabet="ipa" xml:lang="en">'
    )
    return f'<?xml version="1.0" encoding="{encoding}"?>\n{root}\n{body}</lexicon>'.encode(encoding)


@pytest.mark.parametrize(
    ("word", "ipa", "x_sampa"),
    [
        ("judgment", "ˈd͡ʒʌdʒ.mənt", '"dZVdZ.m@nt'),
        ("tomato", "/təˈmeɪtoʊ/", 't@"meItoU'),
        ("theater", "ˈθiːəɾɚ", '"Ti:@t@`'),
        ("bird", "bɜːd", "b3:d"),
        ("bottle", "ˈbɒtl̩", '"bQtl='),
        ("royal", "ɹɔɪəl", "r\\OI@l"),
    ],
)
def test_both_alphabets_give_the_dictionarys_phones(word, ipa, x_sampa, gmm):
    ways = [" ".join(way.phones) for way in gmm.lexicon[word]]
    assert " ".join(english_phones(from_x_sampa(x_sampa))) in ways
    assert english_phones(ipa.replace("ɾ", "t")) == english_phones(from_x_sampa(x_sampa))


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16"])
@pytest.mark.parametrize(
    "way",
    [
        "<phoneme>ˈkɪtʃən</phoneme>",
        '<phoneme alphabet="x-sampa">"kItS@n</phoneme>',
        '<phoneme alphabet="x-cmu-arpabet">K IH1 CH AH0 N</phoneme>',
        "<alias>kit chin</alias>",
    ],
)
def test_a_word_is_heard_as_its_lexeme_says(way, encoding, write, tmp_path):
    path = write("words.pls", pls(f"<grapheme>Galley</grapheme><grapheme>K2</grapheme>{way}", encoding=encoding))
    asr.Recognizer(["turn on the K2 light", "stop"], lexicon=path).graph.save(tmp_path / "saved.wfst")
    assert asr.Recognizer(tmp_path / "saved.wfst").decode(CLIP).written == "turn on the K2 light"


def test_faults_have_their_lines(write, caplog):
    good = "<grapheme>a</grapheme><phoneme>eɪ</phoneme>"
    path = write("words.pls", pls(good, good, "<grapheme>click</grapheme><phoneme>ǃa</phoneme>"))
    with pytest.raises(asr.AsrError, match=r"words.pls:5:\d+: the model has no phone '/ǃ/'"):
        asr.Recognizer(["click"], lexicon=write("words.pls", path.read_bytes().replace(b">a<", b">b<", 1)))
    with pytest.raises(asr.AsrError, match=r"words.pls:3:1: expected a <lexeme>"):
        asr.Lexicon.read(write("words.pls", pls("<grapheme>a</grapheme><phonem>eɪ</phonem>")))
    with pytest.raises(asr.AsrError, match="entity"):
        asr.Lexicon.read(write("words.pls", '<!DOCTYPE a [<!ENTITY b SYSTEM "other.txt">]><lexicon>&b;</lexicon>'))


@pytest.mark.parametrize("bad", ["yes(2) YES", "yes(2)"])
def test_a_good_line_serves_a_word_that_also_has_a_bad_one(bad, write, caplog):
    recognizer = asr.Recognizer(["yes"], lexicon=write("words.dict", f"yes Y EH S\n{bad}"))
    assert recognizer.pronunciations("yes") == (["Y EH S"], False) and "words.dict:2" in caplog.text


@pytest.mark.parametrize(
    ("x_sampa", "ipa"),
    [
        ('"haU_^s', "haʊs"),
        ("t_hIn", "tɪn"),
        ("t_SIp", "tʃɪp"),
        ("k_wIt", "kɪt"),
        ("bV?n_=", "bʌʔn̩"),
        ("dO.IN", "dɔ.ɪŋ"),
    ],
)
def test_x_sampas_diacritics_are_no_phones(x_sampa, ipa):
    assert english_phones(from_x_sampa(x_sampa)) == english_phones(ipa)
    assert "/" not in "".join(english_phones(ipa))


@pytest.mark.parametrize("way", ["<phoneme>ˈkɪtʃən laɪt</phoneme>", "<alias>kitchen light</alias>"])
def test_a_grapheme_of_several_words_is_heard_and_its_parts_nowhere_else(way, write, tmp_path, caplog):
    path = write("words.pls", pls(f"<grapheme>Galley Lamp</grapheme>{way}"))
    grammar = jsgf("public <a> = turn on the <name> {name};", slots={"name": ["Galley Lamp", "Porch Lamp"]})
    asr.Recognizer(grammar, lexicon=path).graph.save(saved := tmp_path / "saved.wfst")
    recognizer = asr.Recognizer(saved)
    assert recognizer.decode(CLIP).slots == {"name": "Galley Lamp"} and not caplog.text
    recognizer.set_slot("name", ["Galley", "Galley Fan", "Porch Lamp"])
    assert not recognizer.decode(CLIP).ok
    recognizer.set_slot("name", ["galley lamp"])
    assert recognizer.decode(CLIP).text == "turn on the galley lamp"


def test_the_alias_of_an_acronym_is_no_way_to_say_the_word(write, say):
    path = write("words.pls", pls("<grapheme>ARM</grapheme><alias>kitchen</alias>"))
    recognizer = asr.Recognizer(["turn on the ARM light", "arm the alarm"], lexicon=path)
    assert recognizer.decode(CLIP).written == "turn on the ARM light"
    assert recognizer.decode(say("arm the alarm"), rate=16_000).ok
    assert not asr.Recognizer(["turn on the arm light"], lexicon=path).decode(CLIP).ok


def test_a_long_phoneme_is_refused_before_it_is_converted(write, caplog):
    good, long = (
        "<grapheme>a</grapheme><phoneme>eɪ</phoneme>",
        f"<grapheme>b</grapheme><phoneme>{'øy' * 10**5}</phoneme>",
    )
    assert list(asr.Lexicon.read(write("words.pls", pls(good, long)))) == ["a"]
    assert "words.pls:4" in caplog.text and "limit of 2,000 symbols" in caplog.text


def test_phrases_and_acronyms_serve_keywords_and_words_with_punctuation(write):
    lexemes = (
        "<grapheme>ARM</grapheme><alias>kitchen</alias>",
        "<grapheme>Galley Lamp</grapheme><alias>kitchen light</alias>",
    )
    path = write("words.pls", pls(*lexemes))
    search = asr.KeywordSearch(["the ARM light", "the arm light", "the galley lamp"], lexicon=path)
    assert {hit.keyword for hit in search.search(CLIP)} == {"the ARM light", "the galley lamp"}
    for sentence in "turn on the ARM, light", "Turn on the Galley Lamp!":
        assert asr.Recognizer([sentence, "ARM it"], lexicon=path).decode(CLIP).written == sentence
    recognizer = asr.Recognizer(["ARM"], lexicon=path)
    assert ["K IH CH AH N" in recognizer.pronunciations(word)[0] for word in ("ARM", "arm")] == [True, False]


@pytest.mark.parametrize("phoneme", ["", " , "])
def test_an_empty_phoneme_is_reported_with_its_line(phoneme, write, caplog):
    good, empty = (
        f"<grapheme>{word}</grapheme><phoneme>{way}</phoneme>" for word, way in (("a", "eɪ"), ("b", phoneme))
    )
    assert list(asr.Lexicon.read(write("words.pls", pls(good, empty)))) == ["a"]
    assert "words.pls:4" in caplog.text and "no sound" in caplog.text

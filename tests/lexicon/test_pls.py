import pytest
from helpers import CLIP

import wfst_asr as asr
from wfst_asr.lexicon.ipa import english_phones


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
    assert " ".join(english_phones(x_sampa, x_sampa=True)) in ways
    assert english_phones(ipa.replace("ɾ", "t")) == english_phones(x_sampa, x_sampa=True)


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

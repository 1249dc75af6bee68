import random

import pytest
from helpers import ROOT, jsgf

import wfst_asr as asr


def entries(lexicon):
    return {word: [(" ".join(one.phones), one.probability) for one in spoken] for word, spoken in lexicon.items()}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "\ufeff;;; notes\r\nREAD  R IY1 D\r\n\r\nREAD(2)\tR EH1 D # past\r\n",
            {"read": [("R IY1 D", 1), ("R EH1 D", 1)]},
        ),
        (
            "deux d 2\nneuf n 9 f\neux 2\noeuf 9 f\nun 1 n",
            {"deux": [("d 2", 1)], "neuf": [("n 9 f", 1)], "eux": [("2", 1)], "oeuf": [("9 f", 1)], "un": [("1 n", 1)]},
        ),
        ("a 1 AH\na 0.25 EY\neux 1e-1 2", {"a": [("AH", 1), ("EY", 0.25)], "eux": [("2", 0.1)]}),
        ("'d\t0.03\t0.07\t0.9\t1.04\tɪ d", {"'d": [("ɪ d", 0.03)]}),
        (
            "no\u00a0break N\nŠ SH\n#HASH-MARK HH",
            {"no\u00a0break": [("N", 1)], "š": [("SH", 1)], "#hash-mark": [("HH", 1)]},
        ),
    ],
)
def test_each_format_is_read(text, expected, write):
    lexicon = asr.Lexicon.read(write("words.dict", text))
    assert entries(lexicon) == expected == entries(asr.Lexicon.parse(lexicon.to_text()))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("go G OW\n\nstop\n", "words.dict:3: 'stop' has no phones"),
        ("go G OW\nstop S T QQ P\n", "words.dict:2: the model has no phone 'QQ'"),
        ("go 1.5 G OW\n", "words.dict:1: the probability"),
        ("go,G,OW\n", "put a plain space or a tab"),
        ("caf\xe9 K".encode("latin-1"), "save it as UTF-8"),
    ],
)
def test_errors_give_the_line(text, message, write, gmm):
    with pytest.raises(asr.AsrError, match=message):
        asr.Recognizer(["go", "stop"], model=gmm, lexicon=write("words.dict", text))


@pytest.mark.parametrize("line", [b"caf\xe9 K AE F EY", b"caf\xc3\xa9", b"caf\xc3\xa9 K QQ"])
def test_a_bad_line_stops_the_run_only_if_its_word_is_needed(line, write, gmm, caplog):
    path = write("words.dict", b"go G UW\nwell, W EH L\n" + line)
    assert "UW_E" in phones_in_l(asr.Recognizer(["go"], model=gmm, lexicon=path))
    assert caplog.text.count("words.dict:3") == 1 and "well," in asr.Lexicon.read(path)
    with pytest.raises(asr.AsrError, match=r"words\.dict:3"):
        asr.Recognizer(["café"], model=gmm, lexicon=path)


def phones_in_l(recognizer):
    fst = recognizer.cascade().fst("L")
    return {fst.input_symbols().find(arc.ilabel) for state in fst.states() for arc in fst.arcs(state)}


def test_a_users_entry_hides_the_built_in_one_and_stress_and_case_give_way(gmm):
    phones = phones_in_l(asr.Recognizer(["GO home"], model=gmm, lexicon={"go": "g uw1"}))
    assert {"G_B", "UW_E", "OW_I"} <= phones and "OW_E" not in phones


def test_a_lexicon_can_replace_the_built_in_one(gmm):
    with pytest.raises(asr.AsrError, match="no pronunciation for 'home'"):
        asr.Recognizer(["go home"], model=gmm, lexicon={"go": "G OW"}, replace_lexicon=True, strict=True)


def test_guesses_are_reported_and_strict_makes_them_errors(gmm, caplog):
    recognizer = asr.Recognizer(["blorp the kitchenn"], model=gmm)
    assert recognizer.graph.guessed["blorp"][0] == "B L AO R P" and "blorp" in caplog.text
    recognizer.add_words({"blorp": "B L ER P"})
    assert list(recognizer.graph.guessed) == ["kitchenn"]
    with pytest.raises(asr.AsrError, match=r"'blorp'.*'kitchenn' \(did you mean 'kitchen'"):
        asr.Recognizer(["blorp the kitchenn"], model=gmm, strict=True)
    with pytest.raises(asr.AsrError, match="no pronunciation for '打开'"):
        asr.Recognizer(["打开"], model=gmm)


def test_a_token_that_the_lexicon_has_is_not_spelled_out_in_english(gmm):
    recognizer = asr.Recognizer(
        jsgf("public <s> = 2 {n};"), model=gmm, lexicon={"2": "D UH"}, replace_lexicon=True, strict=True
    )
    assert {"D_B", "UH_E"} <= phones_in_l(recognizer)


def test_the_example_lexicons(gmm):
    lexicons = [ROOT / "lexicons/british.dict", ROOT / "lexicons/products.dict"]
    assert {"EH_B", "S_E", "AA_I"} <= phones_in_l(
        asr.Recognizer(["nginx bath", "zigbee sonos"], model=gmm, lexicon=lexicons, strict=True)
    )


def test_every_public_lexicon_loads(shared):
    paths = [path for path in (shared / "formats/lexicon").rglob("*.*") if path.suffix != ".upstream"]
    assert len(paths) > 15
    for path in paths:
        lexicon = asr.Lexicon.read(path)
        assert len(lexicon) and not any("." in phone and phone[0].isdigit() for phone in lexicon.phones()), path


def test_a_mangled_lexicon_is_read_or_gets_a_message():
    chance, outcomes = random.Random(0), set()
    for _ in range(500):
        try:
            asr.Lexicon.parse(
                "".join(chance.choices(["a", "(2)", " ", " ", "\t", "\n", "0.5", "1", "e9", "#", ",", "-"], k=9))
            )
            outcomes.add("read")
        except asr.AsrError as error:
            outcomes.add(error.place.file)
    assert outcomes == {"read", "lexicon"}


@pytest.mark.parametrize("separator", ",;|")
def test_another_separator_after_the_word_is_named(separator):
    assert "1,000" in asr.Lexicon.parse("1,000 TH AW Z AH N D")
    with pytest.raises(asr.AsrError, match="space or a tab after the word"):
        asr.Lexicon.parse(f"go{separator}G OW")


@pytest.mark.parametrize("line", ["mwah ʘ", "x /кухня/", "x //", "x /123/", "x /ˈ./"])
def test_an_entry_with_no_usable_sound_gets_a_warning_with_its_line(line, write, caplog):
    recognizer = asr.Recognizer(["hall"], lexicon=write("words.dict", f"hall /hɔl/\nyes /jɛs/\n{line}"))
    assert "words.dict:3" in caplog.text and list(recognizer.own_lexicon) == ["hall", "yes"]


@pytest.mark.parametrize(
    ("ipa", "ways", "not_a_way"),
    [
        ("/tʃˈe\u200dɪnd\u200dʒ/", ["CH EY N JH"], "CH EH IH N D ZH"),
        ("/ˈiːðɚ ~ ˈaɪðɚ/", ["IY DH ER", "AY DH ER"], "IY DH ER AY DH ER"),
        ("/ˈdɹɔ.ɪŋ/", ["D R AO IH NG"], "D R OY NG"),
        ("/ˈnʌtˌʃɛl/", ["N AH T SH EH L"], "N AH CH EH L"),
    ],
)
def test_ties_join_sounds_and_syllable_marks_part_them(ipa, ways, not_a_way):
    found, _ = asr.Recognizer(["word"], lexicon={"word": ipa}).pronunciations("word")
    assert {*ways} <= {*found} and not_a_way not in found


def test_a_quote_in_a_comment_does_not_close_a_phrase(write):
    lexicon = asr.Lexicon.read(write("a.dict", '"double-quote D AH B AH L K W OW T # the " sign\n"Lamp #1" L AE M P\n'))
    assert list(lexicon) == ['"double-quote'] and list(lexicon.phrases()) == [("Lamp", "#1")]

"""Written text, subtitles and jargon."""

import re
from dataclasses import replace

import numpy as np
import pytest
from benchmarks.data import RATE, transcribed
from helpers import CLIP, jsgf

import wfst_asr as asr
from wfst_asr.io.subtitles import to_srt
from wfst_asr.lm.estimate import train_ngrams
from wfst_asr.lm.text import Text
from wfst_asr.recognizer.vocabulary import Vocabulary
from wfst_asr.rescore.transcripts import as_spoken, as_written, keys
from wfst_asr.text.favoured import Favoured
from wfst_asr.text.language import language_of
from wfst_asr.writing.writer import Writer, text_of

UNSURE = (
    "one thousand two thousand three thousand, two ten minute breaks, fifteen twenty minutes, point five percent, "
    "eleven twelve thirteen fourteen, at one point one of them left, this may first require work, "
    "half a million dollars, a twenty second delay, ninety nine point ninety nine percent, hey mister can you help"
)


def timed(text):
    """A bar is a pause of a second."""
    starts = np.cumsum([1.0 if word == "|" else 0.3 for word in text.split()]).tolist()
    return [
        asr.Word(word, start - 0.3, start, 1.0) for word, start in zip(text.split(), starts, strict=True) if word != "|"
    ]


@pytest.fixture(scope="module")
def ngrams():
    return train_ngrams(Text.from_sentences(["turn on the kitchen light", "turn off the fan"]))


@pytest.mark.parametrize(
    ("spoken", "written"),
    [
        ("i paid twenty five dollars in london | it rained", "I paid $25 in London. It rained."),
        ("that is five dollars and fifty cents", "That is $5.50."),
        ("one twenty five dollars", "$125."),
        ("one point five million euros or ten percent", "€1.5 million or 10%."),
        ("we met at three thirty p m on june twenty first twenty twenty four", "We met at 3:30 PM on June 21, 2024."),
        ("it is ten thirty", "It is 10:30."),
        (
            "in nineteen eighty four he had two thousand five hundred sheep and one dog",
            "In 1984 he had 2,500 sheep and one dog.",
        ),
        ("call five five five oh one two", "Call 555012."),
        ("you may first ask mister smith", "You may first ask Mr. Smith."),
        ("she was twenty | five were left", "She was 20. Five were left."),
        ("between one hundred and two hundred people", "Between 100 and 200 people."),
        ("between two thousand and three thousand dollars", "Between 2,000 and $3,000."),
        ("in nineteen hundred and five or the year two thousand", "In 1905 or the year 2000."),
        ("three trillion two hundred billion dollars", "$3,200,000,000,000."),
        ("five dollars ninety nine each", "$5.99 each."),
        *((text, f"{text.capitalize()}.") for text in UNSURE.split(", ")),
        ("a new job in new york", "A new job in New York."),
    ],
)
def test_usual_forms(spoken, written):
    words = Writer(language_of())(timed(spoken))
    assert text_of(words) == written and [word.word for word in words] == spoken.replace("| ", "").split()


@pytest.mark.parametrize("text", ["He was 20. Five came, at 10:00 a.m. with £25, in 1905.", "Is Mr. Smith well-known?"])
def test_what_a_model_wrote_itself_is_kept(text):
    spoken = as_spoken(text.split(), language_of(), asr.load_model().lexicon)
    written = as_written(said := keys(spoken.words), said, spoken.tokens)
    words = [replace(word, written=token) for word, token in zip(timed(" ".join(said)), written, strict=True)]
    assert text_of(Writer(language_of())(words)) == text


def test_an_abbreviation_ends_no_cue():
    words = [
        asr.Word(word, at, at + 1, 1, written=word)
        for at, word in enumerate("Dr. J. Smith left. So did I. Yes.".split())
    ]
    assert to_srt(words).count("-->") == 3


def test_real_sentences_end_where_they_should_and_subtitles_keep_their_limits(shared):
    recordings, _ = transcribed("voices", 12)
    result = asr.Recognizer("dictation").decode(np.concatenate(recordings), rate=RATE)
    joins = np.cumsum([len(one) / RATE for one in recordings])
    ends = [word.end for word in result.words if word.written.endswith(".")]
    assert len({*joins.searchsorted(ends)}) >= len(recordings) - 1 and len(ends) <= 1.3 * len(recordings)
    assert result.text.islower()
    cues = [cue.split("\n") for cue in to_srt(result.words).strip().split("\n\n")]
    assert " ".join(line for cue in cues for line in cue[2:]) == result.written
    times = np.array([re.findall(r"(\d+):(\d+):(\d+),(\d+)", cue[1]) for cue in cues], float) @ [3600, 60, 1, 0.001]
    assert (np.diff(times.ravel()) >= 0).all() and np.diff(times).max() <= 7
    assert all(len(cue) <= 4 and max(map(len, cue[2:])) <= 42 and ". " not in " ".join(cue[2:]) for cue in cues)


def test_a_long_sentence_is_parted_at_a_clause():
    text = "When the committee met in the autumn of that year, nobody could remember what the quarrel was about."
    cues = to_srt([asr.Word(word, at / 4, (at + 1) / 4, 1, written=word) for at, word in enumerate(text.split())])
    assert [cue.split()[-1] for cue in cues.strip().split("\n\n")] == ["year,", "about."]


@pytest.mark.parametrize(
    ("options", "text", "written"),
    [
        ({"favour": ["kitchen light -> KL-2"]}, "turn on the kitchen light", "Turn on the KL-2."),
        ({"favour": ["KitchEn light :5"]}, "turn on the kitchen light", "Turn on the KitchEn light."),
        ({"lexicon": {"kITCHEN": "K IH CH AH N"}}, "turn on the kitchen light", "Turn on the kITCHEN light."),
    ],
)
def test_terms_keep_their_spelling_in_a_saved_graph_too(ngrams, options, text, written, tmp_path):
    (recognizer := asr.Recognizer(ngrams, **options)).graph.save(tmp_path / "saved.wfst")
    for result in recognizer.decode(CLIP), asr.Recognizer(tmp_path / "saved.wfst").decode(CLIP):
        assert (result.text, result.written) == (text, written)


def test_free_speech_is_written_but_is_no_sentence(say):
    result = asr.Recognizer(jsgf("public <a> = remember <DICTATION> {note};")).decode(
        say("remember twenty five dollars"), rate=RATE
    )
    assert (result.written, result.slots) == ("remember $25", {"note": "twenty five dollars"})


@pytest.mark.parametrize(
    ("term", "phones"), [("RabbitMQ", "R AE B AH T EH M K Y UW"), ("II", "T UW"), ("gRPC", "JH IY AA R P IY S IY")]
)
def test_jargon_is_read_in_its_parts(term, phones):
    (ways,), _ = Vocabulary().pronouncer(asr.load_model(), favoured=[Favoured(term, term)]).pronounce([term])
    assert phones in [" ".join(way.phones) for way in ways]


def test_a_weight_makes_a_phrase_likelier(ngrams):
    model = asr.Recognizer(ngrams, favour=["alpha :8", "beta"]).graph.ngrams
    assert np.diff(model.costs(model.labels(["alpha", "beta"])[:, None]).ravel()) == pytest.approx(np.log(8), abs=0.3)

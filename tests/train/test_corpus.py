import pytest
from helpers import CLIP

import wfst_asr as asr
from wfst_asr.corpus import Utterance, read_corpus

AUDIO = CLIP.read_bytes()


def contents(corpus):
    return {one.id: " ".join(one.words) for one in corpus.utterances}


@pytest.mark.parametrize(
    "files",
    [
        {"a.flac": AUDIO, "b.FLAC": AUDIO, "text": "\ufeffa\tturn on\r\n\r\nb off\r\n"},
        {"1/2/a.flac": AUDIO, "1/2/b.flac": AUDIO, "1/2/1-2.trans.txt": "a turn on\nb off\n"},
        {"x/a.flac": AUDIO, "x/a.txt": "turn\non.", "b.flac": AUDIO, "b.lab": "off!"},
        {
            "wav.scp": "a audio/one two.flac\nb audio/one two.flac",
            "audio/one two.flac": AUDIO,
            "text": "a turn on\nb off",
        },
        {"x/a.flac": AUDIO, "y/b.flac": AUDIO, "y/b.m4a": "old", "text.txt": "x/a 'turn on'\ny/b.flac ‘off’"},
    ],
    ids=["text", "librispeech", "beside", "kaldi", "paths as ids"],
)
def test_each_layout(files, write, tmp_path):
    for name, content in files.items():
        write(name, content)
    corpus = read_corpus(tmp_path)
    assert (contents(corpus), corpus.skipped) == ({"a": "turn on", "b": "off"}, {})
    assert len(corpus.utterances[0].samples(16_000)) > 16_000


def test_kaldi_segments_are_cut_and_commands_are_never_run(write, tmp_path):
    write("clip.flac", AUDIO)
    write("wav.scp", f"file {tmp_path}/clip.flac\npipe touch {tmp_path}/ran |")
    write("segments", "a file 0.5 1.25\nb pipe 0 1")
    write("text", "a on\nb off\nc lost")
    corpus = read_corpus(tmp_path)
    assert [len(one.samples(8_000)) for one in corpus.utterances] == [6_000]
    assert (
        "never run" in corpus.skipped["b"] and corpus.skipped["c"] == "no recording" and not (tmp_path / "ran").exists()
    )


def test_recordings_with_the_same_name_are_both_kept(write, tmp_path):
    for speaker in "ann", "bob":
        write(f"{speaker}/1.flac", AUDIO)
        write(f"{speaker}/1.txt", speaker)
    assert contents(read_corpus(tmp_path)) == {"ann/1.flac": "ann", "bob/1.flac": "bob"}
    assert contents(read_corpus(tmp_path / "ann", tmp_path / "bob")) == {
        f"{tmp_path}/{name}/1": name for name in ("ann", "bob")
    }


def test_an_id_listed_twice_is_an_error(write, tmp_path):
    write("text", "a on\na off")
    with pytest.raises(asr.AsrError, match="text:2: the id 'a' is listed twice"):
        read_corpus(tmp_path)


@pytest.mark.parametrize("separator", ",;|")
def test_another_separator_is_named(separator, write, tmp_path):
    write("text", f"a{separator}turn on\nb{separator}off")
    with pytest.raises(asr.AsrError, match="space or a tab after each id"):
        read_corpus(tmp_path)


def test_audio_that_cannot_be_used_is_reported(write, tmp_path):
    write("a.m4a", "not for libsndfile")
    write("a.txt", "on")
    with pytest.raises(asr.AsrError, match="not readable as audio"):
        read_corpus(tmp_path).utterances[0].samples(8_000)
    with pytest.raises(asr.AsrError, match="ends before 9 s"):
        Utterance("late", CLIP, ("on",), segment=(9, 10)).samples(8_000)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("He said, 'turn on the light.'", "He said turn on the light"),
        ("‘don't go’ on,then", "don't go on then"),
        ("give 'em the dogs' 1,000 bones", "give 'em the dogs' 1,000 bones"),
    ],
)
def test_punctuation_is_dropped_and_apostrophes_stay(text, words, write, tmp_path):
    write("a.flac", AUDIO)
    write("a.txt", text)
    assert contents(read_corpus(tmp_path)) == {"a": words}


def test_emphasis_is_no_part_of_a_word(write, tmp_path):
    write("a.flac", AUDIO)
    write("a.txt", "*escape*, **right now** or _dial_ *69")
    assert contents(read_corpus(tmp_path)) == {"a": "escape right now or dial *69"}

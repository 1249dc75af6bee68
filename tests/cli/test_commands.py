import json
import re
import signal
import subprocess
import sys
from contextlib import nullcontext
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pynini
import pytest
import soundfile
from helpers import CLIP, CLIP_SLOTS, CLIP_TEXT, HOME, ROOT

from wfst_asr.cli import cli as group
from wfst_asr.io.audio import read_audio
from wfst_asr.io.subtitles import to_srt, to_vtt
from wfst_asr.result import Word


def test_compile_decode_and_score(cli, write, tmp_path):
    assert cli("compile", HOME, "-o", tmp_path / "home.wfst").code == 0
    decoded = cli("decode", tmp_path / "home.wfst", CLIP)
    assert (decoded.code, decoded.out, decoded.err) == (0, f"synthetic-command {CLIP_TEXT}\n", "")
    reference = write("reference", "synthetic-command TURN OFF THE KITCHEN LIGHT.\r\n")
    assert cli("score", reference, write("hypothesis", decoded.out)).out.startswith("WER 20.00% (1 substitutions")


def test_a_bad_file_in_a_batch_gets_its_line_and_the_rest_are_decoded(cli, write, tmp_path):
    write("audio/a.wav", "not audio")
    write("audio/b c.flac", CLIP.read_bytes())
    done = cli("decode", HOME, tmp_path / "audio", tmp_path / "missing.wav", "--json", "--jobs", 2)
    assert done.code == 2 and [(line["id"], line["status"]) for line in done.json] == [
        ("a", "error"),
        ("b_c", "ok"),
        ("missing", "error"),
    ]
    assert "a.wav" in done.json[0]["error"] and (done.json[1]["intent"], done.json[1]["slots"]) == (
        "switch",
        CLIP_SLOTS,
    )
    assert done.json[1]["words"][0].keys() == {"word", "start", "end", "confidence"}


def test_parse(cli):
    done = cli("parse", HOME, "Turn on the kitchen light.", "--json")
    assert (done.code, done.json) == (
        0,
        [
            {
                "status": "ok",
                "text": CLIP_TEXT,
                "written": CLIP_TEXT,
                "intent": "switch",
                "slots": CLIP_SLOTS,
                "tags": ["state=on", "room"],
            }
        ],
    )
    done = cli("parse", HOME, "turn on the attic light", "--json")
    assert (done.code, done.json[0]["status"], done.json[0]["slots"]) == (1, "no-match", {})
    assert "after 'turn on the' came 'attic'; expected bathroom, bedroom" in done.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["parse", "nowhere.jsgf", "go"], "nowhere.jsgf: cannot read it"),
        (["decode", CLIP, CLIP], "the grammar comes first"),
        (["decode", HOME, CLIP, "--model", "nothing"], "not a model folder"),
        (["decode", HOME, CLIP, "--beam", "0"], "above 0"),
        (["compile", HOME, "-o", HOME], "overwrite an input"),
        (["compile", HOME, "-o", ROOT], "cannot write"),
        (["train", ROOT / "grammars", "-o", "unused"], "no audio files"),
        (["lm", "train", HOME, "-o", "unused", "--weights", "1,2"], "3 weights"),
        (["serve", HOME, "--host", "0.0.0.0"], "--token"),
        (["serve", HOME, "--protocol", "wyoming", "--token", "x"], "no way to send a token"),
        (["listen", HOME, "--device", "no such microphone"], "microphone"),
    ],
)
def test_a_mistake_gets_a_message_and_exit_2(arguments, message, cli):
    done = cli(*arguments)
    assert (done.code, done.out) == (2, "") and message in done.err


def test_info(cli, write):
    facts = cli("info", write("names.txt", "call Jon\ncall John\ncall Blorp"), "--json").json[0]
    assert sorted(facts["examples"]) == ["call Blorp", "call John", "call Jon"] and list(
        facts["guessed_pronunciations"]
    ) == ["Blorp"]
    assert "'call Jon' and 'call John' sound the same" in facts["warnings"][0]
    assert "tied states: 5126" in cli("info", "en-us-gmm").out


@pytest.mark.parametrize("stage", ["H", "C", "L", "G", "HCLG"])
def test_draw_a_stage(stage, cli, write, tmp_path):
    grammar = write("go.txt", "go")
    assert cli("draw", grammar, "--stage", stage, "-o", tmp_path / "stage.fst").code == 0
    fst, source = pynini.Fst.read(str(tmp_path / "stage.fst")), cli("draw", grammar, "--stage", stage).out
    assert source.count("->") == sum(map(fst.num_arcs, fst.states())) > 0


def test_draw_pictures(cli, tmp_path):
    assert cli("draw", HOME, CLIP, "-o", tmp_path / "words.png").code == 0
    assert (tmp_path / "words.png").read_bytes().startswith(b"\x89PNG")
    assert cli("draw", HOME, CLIP, "--lattice", "-o", tmp_path / "lattice.svg").code == 0
    assert "kitchen" in "".join(ElementTree.parse(tmp_path / "lattice.svg").getroot().itertext())


def test_from_text_to_a_recogniser_in_two_commands(cli, write, tmp_path):
    text, model = write("text.txt", "Turn on the hall light.\nThe kitchen is warm!\n"), tmp_path / "domain.arpa.gz"
    assert cli("lm", "train", text, "-o", model).code == 0
    assert cli("decode", model, CLIP).out.lower() == f"synthetic-command {CLIP_TEXT}\n"
    assert re.fullmatch(
        r"(synthetic-command 1 [\d.]+ [\d.]+ \w+ [\d.]+\n){5}", cli("decode", model, CLIP, "--format", "ctm").out
    )
    assert re.fullmatch(
        r"1\n00:00:00,\d{3} --> 00:00:01,\d{3}\nTurn on the kitchen light\.\n\n",
        cli("decode", model, CLIP, "--format", "srt").out,
    )
    cli("lm", "prune", model, "--size", 14, "-o", tmp_path / "small.arpa")
    cli("lm", "mix", model, "--base", tmp_path / "small.arpa", "-o", tmp_path / "mixed.arpa")
    whole, mixed, small = (
        cli("lm", "perplexity", path, text, "--json").json[0]["perplexity"]
        for path in (model, tmp_path / "mixed.arpa", tmp_path / "small.arpa")
    )
    assert whole < mixed < small


def test_subtitles_break_at_pauses_and_keep_words_as_text():
    words = [Word("<b>", 3599.5, 3600.25, 1), Word("a&b", 3600.25, 3601, 1), Word("-->", 3603, 3604, 1)]
    assert (
        to_vtt(words)
        == "WEBVTT\n\n00:59:59.500 --> 01:00:01.000\n&lt;b&gt; a&amp;b\n\n01:00:03.000 --> 01:00:04.000\n--&gt;\n\n"
    )
    assert "<b>" not in to_srt(words) and to_srt(words).count("-->") == 2


def test_listen_reports_as_it_hears_and_stops_cleanly_on_ctrl_c():
    pcm = (np.r_[np.zeros(32_000), read_audio(CLIP, 16_000), np.zeros(32_000)] * 32767).astype("<i2").tobytes()
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [sys.executable, "-m", "wfst_asr", "listen", HOME, "--input", "-", "--json"]
    with subprocess.Popen(command, **pipes, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        process.stdin.write(pcm)
        process.stdin.flush()
        result = json.loads(process.stdout.readline())
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (0, b"")
    assert result["slots"] == CLIP_SLOTS and result["words"][0]["start"] == pytest.approx(2.35, abs=0.15)


def test_the_manual_covers_every_command_and_its_links_hold():
    manual = (ROOT / "docs/command-line.md").read_text()
    assert [name for name in group.commands if f"`{name}" not in manual] == []
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
        assert [link for link in links if not (page.parent / link).exists()] == [], page


@pytest.mark.parametrize("command", [["rank", "WORDS"], ["phones", "--words", "WORDS"]], ids=["rank", "phones"])
def test_isolated_words_pass_over_silence_and_bad_files(command, cli, write, tmp_path):
    words = write("words.txt", f"# a comment\n{CLIP_TEXT} -> on\nstop")
    soundfile.write(tmp_path / "silent.wav", np.zeros(8_000), 8_000)
    files = write("bad.wav", "text"), tmp_path / "silent.wav", CLIP
    done = cli(*(words if part == "WORDS" else part for part in command), *files)
    assert (done.code, done.out.splitlines()) == (2, ["silent", f"{CLIP.stem} {CLIP_TEXT}"]) and "bad.wav" in done.err


def test_listen_reads_a_raw_file(cli, write):
    raw = write("day.raw", soundfile.read(CLIP, dtype="int16")[0].tobytes())
    assert cli("listen", HOME, "--input", raw, "--rate", soundfile.info(CLIP).samplerate).out.endswith(f"{CLIP_TEXT}\n")


def test_audio_that_the_microphone_lost_is_reported(cli, monkeypatch):
    import sounddevice

    class Microphone(nullcontext):
        samplerate, turns = 16_000, iter([True, False])
        active = property(lambda self: next(self.turns))

        def __init__(self, callback, **_):
            super().__init__(self)
            callback(np.zeros((160, 1), np.float32), 160, None, SimpleNamespace(input_overflow=True))

    monkeypatch.setattr(sounddevice, "InputStream", Microphone)
    assert "warning: some audio from the microphone was lost" in cli("listen", HOME).err


def test_evaluate(cli, write, tmp_path):
    for name in "right", "wrong", "unwanted":
        write(f"takes/{name}.flac", CLIP.read_bytes())
    for name in "quiet", "missed":
        soundfile.write(tmp_path / f"takes/{name}.wav", np.zeros(8_000), 8_000)
    write("takes/text", f"right {CLIP_TEXT}\nwrong turn on the hall light\nunwanted good morning\nquiet\nmissed stop")
    from_text = cli("evaluate", HOME, tmp_path / "takes", "--json").json[0]
    labels = [
        cli("decode", HOME, tmp_path / "takes/right.flac", "--json").json[0],
        {"id": "wrong", "slots": {"room": "hall"}},
        {"id": "unwanted.flac", "status": "no-match"},
        {"id": "quiet", "status": "no-match"},
        {"id": "missed", "intent": "cancel"},
    ]
    write("takes/labels.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, labels)))
    for figures in from_text, cli("evaluate", HOME, tmp_path / "takes", "--json", "-o", tmp_path / "curve.png").json[0]:
        assert [figures[name] for name in ("right", "wrong", "false_accepts", "false_rejects")] == [2, 1, 1, 1]
        assert {"expected": "room=hall", "got": "room=kitchen", "count": 1} in figures["confusions"]
        assert {one["id"] for one in figures["failures"]} == {"wrong", "unwanted", "missed"} and figures["sweep"][-1][
            "wrong"
        ] == 1
    assert (tmp_path / "curve.png").stat().st_size and "false_accepts: 1" in cli(
        "evaluate", HOME, tmp_path / "takes"
    ).out
    write("takes/labels.jsonl", '{"id": "right"}')
    assert "labels.jsonl:1: a label needs" in cli("evaluate", HOME, tmp_path / "takes").err
    write("takes/labels.jsonl", '{"id": "right", "intent": "switch", "slot": {"room": "hall"}}')
    assert "labels.jsonl:1: a label has no key 'slot'" in cli("evaluate", HOME, tmp_path / "takes").err


def test_evaluate_marks_every_command_of_a_recording(cli, write, tmp_path):
    on, hall = {"text": CLIP_TEXT}, {"slots": {"room": "hall"}}
    labels = {"right": [on, on], "wrong": [on, hall], "false_accept": [on], "false_reject": [on, hall, on]}
    for name in labels:
        soundfile.write(tmp_path / f"{name}.wav", np.tile(np.pad(soundfile.read(CLIP)[0], 9_000), 2), 16_000)
    write("labels.jsonl", "\n".join(json.dumps({"id": name, "commands": one}) for name, one in labels.items()))
    (figures,) = cli("evaluate", HOME, tmp_path, "--json").json
    assert figures["right"] == 1 and all(one["id"] == one["mark"] for one in figures["failures"])

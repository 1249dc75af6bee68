"""The turns of a menu, in Vosk's protocol and in Asterisk's."""

import json
import re
import runpy
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import pytest
import soundfile
from helpers import CLIP, CLIP_SLOTS, CLIP_TEXT, ROOT, companded, dialled
from vosk_client import ask, client, configure, pcm, turn

from wfst_asr.io.audio import read_audio

PIN = "builtin:grammar/digits?length=8"


@pytest.fixture(scope="module")
def server(serve):
    return serve()


@pytest.fixture(scope="module")
def answer(shared):
    return lambda name: np.r_[read_audio(shared / f"speech/telephone/{name}.wav", 8_000), np.zeros(16_000)]


def test_several_grammars_keys_and_mu_law(server, answer):
    with client(server) as connection:
        configure(connection, encoding="mulaw", slots={"room": ["kitchen"]})
        said = turn(connection, companded(answer("digits-06j")), grammar=[PIN, "default"])
        assert (said["grammar"], said["slots"]) == (PIN, {"digits": "27182818"})
        said = turn(connection, companded(np.r_[read_audio(CLIP, 8_000), np.zeros(16_000)]))
        assert (said["grammar"], said["slots"]) == ("default", CLIP_SLOTS)
        assert ask(connection, {"keys": "1234"}) == {"partial": "1 2 3 4", "speech": True}
        keyed = turn(connection, companded(np.r_[dialled("5678", 8_000), np.zeros(12_000)]))
        assert (keyed["mode"], keyed["slots"]) == ("dtmf", {"digits": "12345678"})
        configure(connection, grammar="builtin:grammar/colour")
        assert "there is no" in json.loads(connection.recv(10))["error"]
    assert "length" not in server.get("/metrics")[1]


def test_a_reply_with_two_commands_has_no_meaning_of_only_one(server):
    with client(server) as connection:
        reply = ask(connection, pcm(pause=2) * 2)
    assert reply["text"] == reply["written"] == f"{CLIP_TEXT} {CLIP_TEXT}" and (reply["intent"], reply["slots"]) == (
        None,
        {},
    )
    assert [one["slots"] for one in reply["utterances"]] == [CLIP_SLOTS] * 2 and reply["start"] < 1 < 4 < reply["end"]


class Asterisk:
    """What res_speech_aeap.c sends."""

    def __init__(self, connection):
        self.connection = connection

    def request(self, name, **fields):
        reply = ask(self.connection, {"request": name, "id": "7", **fields})
        assert (reply["response"], reply["id"]) == (name, "7")
        return reply

    def get(self, name):
        return self.request("get", params=[name])["params"][name]

    def send(self, samples):
        data = companded(samples)
        for start in range(0, len(data), 160):
            self.connection.send(data[start : start + 160])

    def background(self, samples):
        self.send(samples)
        request = json.loads(self.connection.recv(60))
        self.connection.send(json.dumps({"response": "set", "id": request["id"]}))
        return request["params"]["results"][::-1]


def test_asterisk(server, answer):
    with client(server, subprotocols=["speech_to_text"]) as connection:
        call = Asterisk(connection)
        assert (
            connection.subprotocol == "speech_to_text"
            and "ulaw" in call.request("setup", codecs=[{"name": "opus"}])["error_msg"]
        )
        assert call.request("setup", codecs=[{"name": "ulaw"}], params={"sensitivity": "0.5"})["codecs"] == [
            {"name": "ulaw"}
        ]
        call.request("set", params={"grammar": "builtin:grammar/currency,default", "results_type": "nbest"})
        best, *_ = call.background(answer("currency-02j"))
        assert (best["text"], best["grammar"], call.get("value")) == (
            "fifteen dollars",
            "builtin:grammar/currency",
            "USD15.00",
        )
        assert best["score"] == round(1_000 * float(call.get("confidence"))) and call.get("0/text") == best["text"]
        for _ in range(9):  # the next prompt, which nobody answers
            connection.send(companded(np.zeros(160)))
        assert (call.get("status"), call.get("value"), call.get("results")) == ("no-speech", "", [])
        call.request("set", params={"grammar": "builtin:grammar/date"})
        assert call.background(answer("date-12j")) == [] and call.get("reason") == "out of range"
        call.request("set", params={"grammar": PIN})
        for keys, value in ("12345678", "12345678"), ("123456789", ""), ("123", ""):
            call.request("set", params={"dtmf": keys})
            assert (call.get("mode"), call.get("slot.digits")) == ("dtmf", value)
        assert "no setting" in call.request("set", params={"colour": "red"})["error_msg"]


SLOW_SERVER = """
import os, time
from wfst_asr.acoustic.neural import NeuralScorer
from wfst_asr.cli import main
from wfst_asr.recognizer.recognizer import Recognizer

def held_back(function):
    def slow(*arguments):
        while os.path.exists(os.environ["HOLD"]):
            time.sleep(0.02)
        return function(*arguments)
    return slow

NeuralScorer.encode, Recognizer.set_slot = held_back(NeuralScorer.encode), held_back(Recognizer.set_slot)
main()
"""


@pytest.fixture
def slow_call(serve, tmp_path, monkeypatch):
    """A call to a server whose model and compiler do not finish while the file `hold` exists."""
    monkeypatch.setenv("HOLD", str(hold := tmp_path / "hold"))
    server = serve(program=("-c", SLOW_SERVER))
    with client(server, subprotocols=["speech_to_text"]) as connection:
        (call := Asterisk(connection)).request("setup", codecs=[{"name": "ulaw"}])
        yield server, call, hold
    hold.unlink(missing_ok=True)


def test_no_request_waits_behind_decoding_and_no_late_result_answers_the_next_prompt(slow_call, answer):
    server, call, hold = slow_call
    call.request("set", params={"grammar": f"default,{PIN}"})
    command = np.r_[read_audio(CLIP, 8_000), np.zeros(16_000)]
    call.background(command)
    hold.touch()
    with ExitStack() as others:
        for _ in range(3):  # so that every thread that decodes is taken
            other = Asterisk(others.enter_context(client(server, subprotocols=["speech_to_text"])))
            other.request("setup", codecs=[{"name": "ulaw"}])
            other.send(command)
        call.send(command)
        assert call.get("status") == "no-speech"
        call.request("set", params={"dtmf": "12345678"})
        assert call.get("value") == "12345678"
    hold.unlink()
    assert call.background(answer("digits-06j"))[0]["grammar"] == PIN and call.get("value") == "27182818"


def test_a_setting_that_is_slow_to_compile_is_answered_and_then_used(slow_call):
    _, call, hold = slow_call
    hold.touch()
    assert "error_msg" not in call.request("set", params={"list.room": "attic,kitchen"})
    assert call.get("status") == "error" and "still compiling" in call.get("error")
    hold.unlink()
    assert call.background(np.r_[read_audio(CLIP, 8_000), np.zeros(16_000)])[0]["text"] == CLIP_TEXT


def test_a_request_that_a_stalled_server_has_kept_too_long_is_never_answered(server):
    with client(server, subprotocols=["speech_to_text"]) as connection:
        (call := Asterisk(connection)).request("setup", codecs=[{"name": "ulaw"}])
        server.process.send_signal(signal.SIGSTOP)
        connection.send(json.dumps({"request": "get", "id": "late", "params": ["status"]}))
        time.sleep(1.1)
        server.process.send_signal(signal.SIGCONT)
        time.sleep(1.0)
        assert call.get("status") == "no-speech"  # the first reply to come has this request's id


def test_a_list_that_fails_leaves_no_old_one_to_answer(server):
    command = np.r_[read_audio(CLIP, 8_000), np.zeros(16_000)]
    with client(server, subprotocols=["speech_to_text"]) as connection:
        (call := Asterisk(connection)).request("setup", codecs=[{"name": "ulaw"}])
        call.request("set", params={"list.room": "kitchen"})
        assert call.background(command)
        call.request("set", params={"list.room": "кухня"})
        call.request("set", params={"grammar": "default"})
        call.send(command)
        with pytest.raises(TimeoutError):
            connection.recv(2)
        assert call.get("status") == "error" and "кухня" in call.get("error") and call.get("results") == []
        call.request("set", params={"list.room": "kitchen"})
        assert call.background(command)
        for setting in {"grammar": "nope"}, {"list.room": "attic"}, {"grammar": "default"}:
            call.request("set", params=setting)
        assert call.get("status") == "error" and "list.room" in call.get("error")
        call.request("set", params={"list.room": "kitchen"})
        assert call.background(command)
        call.request("set", params={"list.nope": "a"})
        assert call.get("error").startswith("default: no rule <nope>")


def test_the_manuals_dialplan_keeps_to_asterisks_rules():
    """By `app_speech_utils.c` and `res_speech.c`. `make test-asterisk` runs it."""
    manual = (ROOT / "docs/telephone.md").read_text()
    aeap, dialplan = (block.splitlines()[1:] for block in re.findall(r"```ini\n(.*?)```", manual, re.DOTALL))
    steps = [line.split(",", 1)[1] for line in dialplan if "=>" in line]
    created = next(at for at, step in enumerate(steps) if "SpeechCreate" in step)
    assert "${ERROR}" in steps[created + 1] and any("SPEECH_DTMF_MAXLEN" in step for step in steps)
    assert not re.search(";|SpeechActivateGrammar|no_input|between_keys", "\n".join(steps))
    assert "slin" in next(line for line in aeap if line.startswith("codecs="))


def test_the_example_menu(answer, tmp_path):
    turns = [dialled("1", 8_000), *map(answer, ["digits-10j", "digits-00j", "date-07j", "currency-12j", "boolean-04j"])]
    soundfile.write(tmp_path / "call.wav", np.concatenate([np.pad(one, 4_000) for one in turns]), 8_000, "ULAW")
    shown = subprocess.check_output([sys.executable, ROOT / "examples/phone_menu.py", tmp_path / "call.wav"], text=True)
    assert shown.count("Sorry") == 1 and shown.endswith("Paid USD60.00 from account 40771932, born 19820505.\n")


def test_the_example_menu_by_slow_keys():
    menu, entries = runpy.run_path(str(ROOT / "examples/phone_menu.py")), ["1", "40771932#", "19820505", "20#", "1"]
    sound = np.concatenate([np.pad(dialled(keys, 8_000, 0.25, 0.1), 4_000) for keys in entries])
    call = menu["Call"](np.array_split(sound, len(sound) // 160))
    assert menu["menu"](call) == "Paid 20.00 from account 40771932, born 19820505."


def test_the_example_confirms_what_is_unsure(answer):
    menu = runpy.run_path(str(ROOT / "examples/phone_menu.py"))
    noisy = answer("currency-02j")
    noisy[:-16_000] += np.random.default_rng(0).normal(0, 0.08, len(noisy) - 16_000)
    for reply, expected in ("boolean-00l", "USD15.00"), ("boolean-01l", "20.00"):
        sound = np.concatenate([noisy, answer(reply), dialled("20#", 8_000), np.zeros(8_000)])
        assert (
            menu["Call"](np.array_split(sound, len(sound) // 160)).ask("How much?", "builtin:grammar/currency")
            == expected
        )

import json
import socket
import urllib.error
import urllib.request

import numpy as np
import pytest
from helpers import CLIP, CLIP_SLOTS, CLIP_TEXT, HOME
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from wfst_asr.io.audio import read_audio


@pytest.fixture(scope="module")
def port(serve):
    return serve()


@pytest.fixture(scope="module")
def guarded(serve):
    return serve(
        "--token", "s3cret", "--max-connections", "2", "--idle-timeout", "2", "--allow-origin", "https://app.example"
    )


def client(port, query="", **options):
    return connect(f"ws://127.0.0.1:{port}/{query}", proxy=None, **options)


def ask(connection, message):
    connection.send(message if isinstance(message, str | bytes) else json.dumps(message))
    return json.loads(connection.recv(60))


def pcm(rate=8_000, pause=0):
    return (np.r_[read_audio(CLIP, rate), np.zeros(pause * rate)] * 32767).astype("<i2").tobytes()


def speak(connection, audio):
    return [ask(connection, audio[start : start + 3_201]) for start in range(0, len(audio), 3_201)]


@pytest.mark.parametrize("eof", ['{"eof" : 1}', '{"eof":1}', ' {\n"eof"\t: 1 } '])
def test_a_client_with_no_config_gets_one_reply_a_frame_and_a_final(eof, port):
    with client(port) as connection:
        replies, final = speak(connection, pcm()), ask(connection, eof)
        assert all(reply.keys() == {"partial"} for reply in replies) and replies[-1]["partial"] == CLIP_TEXT
        assert (final["text"], final["intent"], final["slots"]) == (CLIP_TEXT, "switch", CLIP_SLOTS)
        assert final["result"][0].keys() == {"word", "start", "end", "conf"}
        with pytest.raises(ConnectionClosed, match="1000"):
            connection.recv(10)


def test_config_endpoints_reset_and_alternatives(port):
    with client(port) as connection:
        connection.send(json.dumps({"config": {"sample_rate": 16000.0, "max_alternatives": 2, "model": "ignored"}}))
        (final,) = [reply for reply in speak(connection, pcm(16_000, pause=2)) if "partial" not in reply]
        assert final["alternatives"][0]["text"] == CLIP_TEXT and final["alternatives"][0].keys() >= {
            "confidence",
            "result",
        }
        speak(connection, pcm(16_000))
        assert ask(connection, {"reset": 1})["result"][0]["start"] > 4
        assert ask(connection, pcm(16_000, pause=2) * 2)["text"] == f"{CLIP_TEXT} {CLIP_TEXT}"
        assert ask(connection, {"eof": 1})["text"] == ""


@pytest.mark.parametrize(
    ("phrases", "text"), [(["light kitchen", "the on turn"], CLIP_TEXT), (["kitchen", "[unk]"], "[unk] kitchen [unk]")]
)
def test_a_phrase_list_allows_its_words_in_any_order(phrases, text, port):
    with client(port) as connection:
        connection.send(json.dumps({"config": {"phrase_list": phrases, "sample_rate": 16_000}}))
        speak(connection, pcm(16_000))
        assert ask(connection, {"eof": 1})["text"] == text


@pytest.mark.parametrize(
    ("grammar", "message"),
    [
        ("#JSGF V1.0;\ngrammar g; import <home.switch>; public <a> = <switch>;", "cannot import"),
        (f"#ABNF 1.0;\nlanguage en; root $a; $a = $<{HOME}>;", "cannot refer"),
        ("public <r0> = x;" + "".join(f"public <r{n + 1}> = <r{n}> <r{n}>;" for n in range(40)), "limit of 50,000"),
        ("word " * 30_000, "limit of 100,000"),
    ],
    ids=range(4),
)
def test_a_clients_grammar_is_bounded_and_can_name_no_file(grammar, message, port):
    with client(port) as connection:
        assert message in ask(connection, {"grammar": grammar})["error"]
        assert ask(connection, {"grammar": "stop"})["compiled"]


def test_broken_slow_and_vanished_clients_disturb_no_other(port):
    with client(port) as good, client(port) as vanishing, socket.create_connection(("127.0.0.1", port)) as slow:
        audio = pcm()
        speak(good, audio[:8_000])
        slow.sendall(b"GET / HT")
        vanishing.send(audio)
        vanishing.socket.shutdown(socket.SHUT_RDWR)
        for message in (
            "not json",
            "[" * 100_000,
            {"config": {"sample_rate": 1e99}},
            {"config": {"phrase_list": 5}},
            {"config": {"sample_rate": None}},
        ):
            with client(port) as broken:
                assert "error" in ask(broken, message)
        with client(port) as greedy, pytest.raises(ConnectionClosed):
            ask(greedy, bytes(2 << 20))
        speak(good, audio[8_000:])
        assert ask(good, {"eof": 1})["text"] == CLIP_TEXT


def status(port, path="/", **headers):
    try:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return opener.open(urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers=headers), timeout=10).status
    except urllib.error.HTTPError as error:
        return error.code


def test_pages_from_other_origins_are_refused(port):
    for origin in "https://evil.example", "null", f"http://127.0.0.1:{port + 1}":
        with pytest.raises(InvalidStatus, match="403"):
            client(port, origin=origin)
    assert status(port, "/grammar", Host=f"rebound.example:{port}", Origin=f"http://rebound.example:{port}") == 403
    assert [status(port), status(port, "/page.html"), status(port, Origin=f"http://127.0.0.1:{port}")] == [
        200,
        404,
        200,
    ]


def test_the_token_the_connection_limit_and_the_idle_timeout(guarded):
    assert [status(guarded, path) for path in ("/", "/grammar?token=wrong", "/?token=s3cret")] == [401, 401, 200]
    with pytest.raises(InvalidStatus, match="401"):
        client(guarded)
    bearer = {"additional_headers": {"Authorization": "Bearer s3cret"}, "origin": "https://app.example"}
    with client(guarded, "?token=s3cret") as first, client(guarded, **bearer):
        with pytest.raises(InvalidStatus, match="503"):
            client(guarded, **bearer)
        with pytest.raises(ConnectionClosed, match="idle"):
            first.recv(30)

import asyncio
import gc
import io
import json
import socket

import numpy as np
import pytest
import soundfile
from helpers import CLIP, CLIP_SLOTS, CLIP_TEXT, HOME
from vosk_client import ask, client, pcm, speak, turn
from websockets.asyncio.client import connect as connect_async
from websockets.exceptions import ConnectionClosed, InvalidStatus

import wfst_asr as asr
from wfst_asr.io.audio import read_audio
from wfst_asr.server import vosk
from wfst_asr.server.access import Access
from wfst_asr.server.served import DEFAULT, Served
from wfst_asr.server.service import Service


@pytest.fixture(scope="module")
def server(serve):
    return serve()


@pytest.fixture(scope="module")
def guarded(serve):
    return serve(
        "--token", "s3cret", "--max-connections", "2", "--idle-timeout", "2", "--allow-origin", "https://app.example"
    )


@pytest.mark.parametrize("eof", ['{"eof" : 1}', '{"eof":1}', ' {\n"eof"\t: 1 } '])
def test_a_client_with_no_config_gets_one_reply_a_frame_and_a_final(eof, server):
    with client(server) as connection:
        replies, final = speak(connection, pcm()), ask(connection, eof)
        assert (
            all(reply.keys() - {"speech"} == {"partial"} for reply in replies) and replies[-1]["partial"] == CLIP_TEXT
        )
        assert (final["text"], final["intent"], final["slots"]) == (CLIP_TEXT, "switch", CLIP_SLOTS)
        assert final["result"][0].keys() == {"word", "start", "end", "conf"}
        with pytest.raises(ConnectionClosed, match="1000"):
            connection.recv(10)


def test_config_endpoints_reset_and_alternatives(server):
    with client(server) as connection:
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
    ("phrases", "text"),
    [(["light kitchen 打开", "the on turn"], CLIP_TEXT), (["kitchen", "[unk]"], "[unk] kitchen [unk]")],
)
def test_a_phrase_list_allows_its_words_in_any_order(phrases, text, server):
    with client(server) as connection:
        connection.send(json.dumps({"config": {"phrase_list": phrases, "sample_rate": 16_000}}))
        speak(connection, pcm(16_000))
        assert ask(connection, {"eof": 1})["text"] == text


@pytest.mark.parametrize(
    ("grammar", "message"),
    [
        (
            "#JSGF V1.0;\ngrammar g; import <digits.code>; public <a> = <code>;",
            "only the files that the served one does",
        ),
        (
            f"#ABNF 1.0;\nlanguage en; root $a; $a = $<{HOME.with_name('menu.grxml')}>;",
            "only the files that the served one does",
        ),
        ("public <r0> = x;" + "".join(f"public <r{n + 1}> = <r{n}> <r{n}>;" for n in range(40)), "limit of 50,000"),
        ("word " * 30_000, "limit of 100,000"),
    ],
    ids=range(4),
)
def test_a_clients_grammar_is_bounded_and_can_name_no_file(grammar, message, server):
    with client(server) as connection:
        assert message in ask(connection, {"grammar": grammar})["error"]
        assert ask(connection, {"grammar": "stop"})["compiled"]


def test_broken_slow_and_vanished_clients_disturb_no_other(server):
    with (
        client(server) as good,
        client(server) as vanishing,
        socket.create_connection(("127.0.0.1", server.port)) as slow,
    ):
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
            with client(server) as broken:
                assert "error" in ask(broken, message)
        with client(server) as greedy, pytest.raises(ConnectionClosed):
            ask(greedy, bytes(2 << 20))
        speak(good, audio[8_000:])
        assert ask(good, {"eof": 1})["text"] == CLIP_TEXT


def test_pages_from_other_origins_are_refused(server):
    for origin in "https://evil.example", "null", f"http://127.0.0.1:{server.port + 1}":
        with pytest.raises(InvalidStatus, match="403"):
            client(server, origin=origin)
    rebound = f"rebound.example:{server.port}"
    assert server.get("/grammars", Host=rebound, Origin=f"http://{rebound}")[0] == 403
    assert [server.get()[0], server.get("/page.html")[0], server.get(Origin=f"http://127.0.0.1:{server.port}")[0]] == [
        200,
        404,
        200,
    ]


def test_the_token_the_connection_limit_and_the_idle_timeout(guarded):
    assert [guarded.get(path)[0] for path in ("/", "/grammars?token=wrong", "/?token=s3cret")] == [401, 401, 200]
    with pytest.raises(InvalidStatus, match="401"):
        client(guarded)
    bearer = {"additional_headers": {"Authorization": "Bearer s3cret"}, "origin": "https://app.example"}
    with client(guarded, "?token=s3cret") as first, client(guarded, **bearer):
        with pytest.raises(InvalidStatus, match="503"):
            client(guarded, **bearer)
        with pytest.raises(ConnectionClosed, match="idle"):
            first.recv(30)


@pytest.mark.parametrize(
    ("rate", "subtype", "first"), [(16_000, "PCM_16", 3_201), (44_100, "FLOAT", 7), (8_000, "ULAW", 30)]
)
def test_a_wav_is_heard_as_its_header_says(rate, subtype, first, server, home):
    soundfile.write(wav := io.BytesIO(), np.tile(read_audio(CLIP, rate)[:, None], 2), rate, subtype, format="WAV")
    with client(server) as connection:
        ask(connection, wav.getvalue()[:first])
        speak(connection, wav.getvalue()[first:])
        final = ask(connection, {"eof": 1})
    assert final["text"] == CLIP_TEXT and final["result"][-1]["end"] == pytest.approx(
        home.decode(CLIP).words[-1].end, abs=0.1
    )


def test_a_message_is_limited_in_seconds(server):
    with client(server) as connection:
        connection.send(json.dumps({"config": {"sample_rate": 1_000}}))
        assert "limit of 70 seconds" in ask(connection, bytes(400_000))["error"]


@pytest.mark.parametrize(("script", "message"), [("for (;;);", "limit of 1 s"), ("out.a = rules.x.y", "TypeError")])
def test_a_tag_that_fails_costs_one_result(script, message, server):
    with client(server) as connection:
        ask(connection, {"grammar": f"#ABNF 1.0;\nlanguage en; root $a; $a = {CLIP_TEXT} {{{script}}};"})
        for _ in range(2):
            assert (reply := turn(connection))["status"] == "error" and message in reply["error"]
        assert "partial" in ask(connection, bytes(800))


def test_an_unknown_key_is_an_error_in_any_message(server):
    with client(server) as connection:
        assert "no key 'lexicons'" in ask(connection, {"grammar": "stop", "lexicons": {}})["error"]
        assert "no key 'slots'" in ask(connection, {"config": {}, "slots": {}})["error"]


def test_a_rejection_says_why(server, shared):
    with client(server) as connection:
        speak(connection, (read_audio(shared / "faults/dont-turn-on.flac", 8_000) * 32767).astype("<i2").tobytes())
        final = ask(connection, {"eof": 1})
    assert (final["text"], final["slots"], final["reason"]) == ("", {}, "negated")


def test_clients_that_hang_up_leave_nothing_behind_and_work_stops_with_the_server(home):
    """With no garbage collection at all. `tools/benchmark.py hang-ups` measures the memory."""

    def streams():
        return sum(type(one) is asr.Stream for one in gc.get_objects())

    async def run():
        async with vosk.serving(Service(Served({DEFAULT: home}), Access()), 0) as address:
            for number in range(30):
                async with connect_async(address, proxy=None) as connection:
                    await connection.send(pcm()[:8_000])
                    await connection.recv()
                    if number % 2:
                        connection.transport.abort()
            await asyncio.sleep(0.2)
            left = streams()
            busy = await connect_async(address, proxy=None)
            await busy.send(pcm() * 28)
            await asyncio.sleep(0.05)
        return left, [message async for message in busy]

    gc.collect()
    gc.disable()
    try:
        before = streams()
        assert asyncio.run(run()) == (before, [])
    finally:
        gc.enable()

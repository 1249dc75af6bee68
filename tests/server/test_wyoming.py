import os
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
from helpers import CLIP, CLIP_TEXT
from wyoming.audio import AudioChunk
from wyoming.info import Describe, Info
from wyoming_client import exchange, transcribe

from wfst_asr.io.audio import read_audio
from wfst_asr.server.access import Access
from wfst_asr.server.served import DEFAULT, Served
from wfst_asr.server.service import Service


@pytest.fixture(scope="module")
def port(serve):
    return serve("--protocol", "wyoming").port


def test_describe(port):
    (program,) = Info.from_event(exchange(port, Describe())).asr
    assert program.installed and program.models[0].installed and program.models[0].languages == ["en"]


@pytest.mark.parametrize("layout", [(16_000, 2, 1), (48_000, 4, 2)])
def test_transcribe(layout, port):
    assert transcribe(port, read_audio(CLIP, layout[0]), *layout) == CLIP_TEXT


def test_the_text_is_empty_on_rejection(port):
    assert transcribe(port, read_audio(CLIP, 16_000)[::-1]) == transcribe(port, np.zeros(0)) == ""


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"type": "audio-chunk", "payload_length": 99999999999}\n', b"limit"),
        (b"POST / HTTP/1.1\r\n", b"not a Wyoming event"),
        (b'{"type": "audio-chunk", "data": {"rate": "fast"}}\n', b"needs a rate"),
        (
            b'{"type": "audio-chunk", "data": {"rate": 1000, "width": 1, "channels": 1}, "payload_length": 61000}\n'
            + bytes(61_000),
            b"60 seconds",
        ),
    ],
    ids=range(4),
)
def test_a_broken_client_gets_an_error_and_the_server_goes_on(data, message, port):
    with socket.create_connection(("127.0.0.1", port), 30) as connection:
        connection.sendall(data)
        assert message in connection.makefile("rb").read()
    assert exchange(port, Describe()).type == "info"


def test_names_are_sent_as_written_and_a_negation_not_at_all(serve, write, shared):
    rooms = write("rooms.txt", "Kitchen2000 -> a\nKitchen2000 -> b")
    port = serve(
        "--protocol", "wyoming", "--slot", f"room={rooms}", "--lexicon", write("words.dict", "Kitchen2000 K IH CH AH N")
    ).port
    assert transcribe(port, read_audio(CLIP, 16_000)) == "turn on the Kitchen2000 light"
    assert transcribe(port, read_audio(shared / "faults/dont-turn-on.flac", 16_000)) == ""


def test_named_grammars_are_models_and_a_monitor_is_answered(serve, write):
    server = serve("--protocol", "wyoming", "--grammar", f"door={write('door.txt', 'open the door')}")
    models = Info.from_event(exchange(server.port, Describe())).asr[0].models
    texts = [transcribe(server.port, read_audio(CLIP, 16_000), name=name) for name in ("door", "grammar", "base.en")]
    assert [model.name for model in models] == ["grammar", "door"] and texts == ["", CLIP_TEXT, CLIP_TEXT]
    assert 'results_total{grammar="default",reason="",status="ok"} 2.0' in server.get("/metrics")[1]
    probe = [sys.executable, "-m", "wfst_asr.server.probe"]
    assert subprocess.call(probe, env=os.environ | {"WFST_ASR_PORT": str(server.port)}) == 0
    assert server.get("/")[0] == 404


def test_a_lone_client_is_never_refused_however_busy_the_machine(home):
    service = Service(Served({DEFAULT: home}), Access())
    service.decoding._load = 50.0, time.monotonic()
    for _ in range(3):
        (visit := service.admit()).behind = 9.0
        service.check_pace(visit)
        service.leave(visit)
    assert 'cause="capacity"' not in service.metrics_text()


def test_floats_sent_as_16_bit_samples_get_a_hint(port):
    chunk = AudioChunk(16_000, 2, 1, read_audio(CLIP, 16_000).astype("<f4").tobytes())
    assert "32-bit floats" in exchange(port, chunk).data["text"]

"""A client of `wfst-asr serve`."""

import json

import numpy as np
from helpers import CLIP
from websockets.sync.client import connect

from wfst_asr.io.audio import read_audio


def client(server, query="", **options):
    return connect(f"ws://127.0.0.1:{server.port}/{query}", proxy=None, **options)


def ask(connection, message):
    connection.send(message if isinstance(message, str | bytes) else json.dumps(message))
    return json.loads(connection.recv(60))


def configure(connection, **config):
    connection.send(json.dumps({"config": config}))


def pcm(rate=8_000, pause=0, path=CLIP):
    return (np.r_[read_audio(path, rate), np.zeros(pause * rate)] * 32767).astype("<i2").tobytes()


def speak(connection, audio):
    return [ask(connection, audio[start : start + 3_201]) for start in range(0, len(audio), 3_201)]


def turn(connection, audio=None, **config):
    """The one result of some speech and a pause."""
    configure(connection, **config)
    (final,) = [reply for reply in speak(connection, audio or pcm(pause=4)) if "partial" not in reply]
    return final

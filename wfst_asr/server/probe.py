"""A container's health check: `python -m wfst_asr.server.probe` succeeds if the server on WFST_ASR_PORT answers."""

from __future__ import annotations

import os
import socket
import sys

_QUESTIONS = {b'{"type": "ping"}\r\n\r\n': b'"pong"', b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n": b" 200 "}
"""In each protocol, with what a good answer holds."""


def answers(question: bytes, sign: bytes) -> bool:
    try:
        with socket.create_connection(("127.0.0.1", int(os.environ["WFST_ASR_PORT"])), timeout=10) as server:
            server.sendall(question)
            return sign in server.recv(100)
    except OSError:
        return False


if __name__ == "__main__":
    sys.exit(not any(answers(*pair) for pair in _QUESTIONS.items()))

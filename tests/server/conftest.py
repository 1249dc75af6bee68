import subprocess
import sys

import pytest
from helpers import HOME


@pytest.fixture(scope="module")
def serve():
    """Starts the real command on a free loopback port, and returns that port."""
    processes = []

    def start(*options):
        process = subprocess.Popen(
            [sys.executable, "-m", "wfst_asr", "serve", HOME, "--port", "0", *options],
            stderr=subprocess.PIPE,
            text=True,
        )
        processes.append(process)
        line = process.stderr.readline()
        assert "://127.0.0.1:" in line, line
        return int(line.rpartition(":")[2])

    yield start
    for process in processes:
        process.terminate()
    assert [(process.communicate(timeout=30)[1], process.returncode) for process in processes] == [("", 0)] * len(
        processes
    )

import json
import os
import shutil
import subprocess
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from benchmarks.data import DATA

import wfst_asr as asr
from wfst_asr.download.fetching import get_model
from wfst_asr.io.audio import read_audio


@pytest.fixture(scope="session")
def shared():
    if not (DATA / "speech").is_dir():
        pytest.skip("set WFST_ASR_DATA to the folder of public test data")
    return DATA


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["WFST_ASR_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def gmm():
    return asr.load_model("en-us-gmm")


@pytest.fixture(scope="session")
def barista(shared):
    return asr.Recognizer(shared / "speech/barista/barista.jsgf")


@pytest.fixture(scope="session")
def home():
    return asr.Recognizer(Path(__file__).parents[1] / "grammars/home.jsgf")


@pytest.fixture(scope="session")
def say():
    """Synthetic speech, at 16 kHz."""
    if not shutil.which("espeak-ng"):
        pytest.skip("install espeak-ng")

    def say(text, voice="en-us"):
        return read_audio(subprocess.check_output(["espeak-ng", "-v", voice, "-s", "150", "--stdout", text]), 16_000)

    return say


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def cli(capfd, monkeypatch):
    """Runs the command in this process. Gives its exit code, stdout, stderr, and stdout as JSON Lines."""
    import logging
    from types import SimpleNamespace

    from wfst_asr.cli import main

    def run(*arguments):
        log = logging.getLogger("wfst_asr")
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
            patch.setattr("sys.argv", ["wfst-asr", *map(str, arguments)])
            patch.setattr(log, "handlers", [])
            patch.setattr(log, "propagate", True)
            main()
        out, err = capfd.readouterr()
        lines = [json.loads(line) for line in out.splitlines() if line.startswith("{")]
        return SimpleNamespace(code=stop.value.code, out=out, err=err, json=lines)

    return run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def large(private_cache):
    get_model("large")
    return asr.load_model("large")


@pytest.fixture(scope="session")
def parakeet(private_cache):
    get_model("parakeet")
    return asr.load_model("parakeet")

"""`models get`, `list` and `remove`."""

import errno
import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from helpers import CLIP, CLIP_TEXT, HOME

import wfst_asr as asr
from wfst_asr.acoustic.downloads import DOWNLOADS, MANIFEST, downloaded
from wfst_asr.download import fetching, whisper
from wfst_asr.download.fetching import get_model

OFFLINE = """
import socket, sys
sys.modules["torch"] = sys.modules["huggingface_hub"] = socket.socket.connect = None
from wfst_asr.cli import main
main()
"""


@pytest.fixture
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("WFST_ASR_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("name", DOWNLOADS)
def test_a_model_that_is_missing_gives_the_command_to_run(name, cli, empty_cache):
    done = cli("decode", HOME, CLIP, "--model", name)
    assert done.code == 2 and f"wfst-asr models get {name}" in done.err and not empty_cache.exists()
    assert cli("models", "get", "huge").code == 2


def test_a_download_that_was_killed_goes_on_with_no_torch_and_can_be_removed(cli, empty_cache, monkeypatch):
    def killed(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(whisper, "_decoder", killed)
        get_model("large")
    assert cli("models", "list").out.count("not downloaded") == 2 and "unfinished download" in cli("models", "list").out
    (work,) = empty_cache.glob("models/*.unfinished")
    assert {path.name for path in work.iterdir()} == DOWNLOADS["large"].digests.keys()
    (work / ".cache").mkdir()
    (work / ".cache/left-by-a-kill.incomplete").write_bytes(bytes(20_000_000))
    script = "import sys; sys.modules['torch'] = None; from wfst_asr.cli import main; main()"
    subprocess.run([sys.executable, "-c", script, "models", "get", "large"], check=True)
    assert str(downloaded("large")) in cli("models", "list").out
    assert sum(path.stat().st_size for path in empty_cache.rglob("*")) < 1.02e6 * DOWNLOADS["large"].megabytes[1]
    assert cli("models", "remove", "large").code == 0 and not any(
        path.stat().st_size for path in empty_cache.glob("*/*")
    )


def test_a_file_with_the_wrong_checksum_is_refused(empty_cache):
    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("X-Repo-Commit", DOWNLOADS["large"].revision)
            self.send_header("ETag", hashlib.sha256(b"{}").hexdigest())
            self.send_header("Content-Length", "2")
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"{}")

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        environment = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(empty_cache)}
        command = [sys.executable, "-m", "wfst_asr", "models", "get", "large"]
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        hub.shutdown()
    assert done.returncode == 2 and "checksum is wrong" in done.stderr and not (empty_cache / "models/large").exists()


@pytest.mark.parametrize("name", DOWNLOADS)
def test_a_copied_folder_works_with_no_network_and_no_torch(name, request, tmp_path):
    request.getfixturevalue(name)
    shutil.copytree(downloaded(name), folder := tmp_path / "carried", copy_function=os.link)
    command = [sys.executable, "-c", OFFLINE, "decode", HOME, CLIP, "--model", folder]
    assert CLIP_TEXT in subprocess.check_output(command, text=True, env=os.environ | {"WFST_ASR_CACHE": str(tmp_path)})
    next(folder.glob("*.weights")).unlink()
    with pytest.raises(asr.AsrError, match="weights is missing or damaged"):
        asr.load_model(folder)
    (folder / MANIFEST).unlink()
    (folder / MANIFEST).write_text(json.dumps({"format": 2}))
    with pytest.raises(asr.AsrError, match="a later release"):
        asr.load_model(folder)


def test_space_is_checked_first_and_a_disk_that_fills_keeps_nothing(cli, empty_cache, monkeypatch):
    def fill(_, work):
        work.mkdir()
        (work / "model.safetensors").write_bytes(b"weights")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(fetching, "_fetch", fill)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**9))
        assert "takes 1,340 MB, and this disk has 1,000 MB free" in cli("models", "get", "large").err
    assert "No space left" in cli("models", "get", "large").err and not list(empty_cache.glob("models/*/*"))


def test_weights_that_are_damaged_at_the_same_size_are_refused_and_got_again(large, cli, tmp_path, monkeypatch):
    sound = downloaded("large")
    monkeypatch.setenv("WFST_ASR_CACHE", str(tmp_path))
    shutil.copytree(sound, folder := tmp_path / "models/large")
    with (folder / "encoder.weights").open("r+b") as file:
        file.seek(50_000_000)
        file.write(bytes(4_096))
    assert "encoder.weights is missing or damaged" in cli("decode", HOME, CLIP, "--model", "large").err
    assert "damaged" in cli("models", "list").out
    monkeypatch.setattr(fetching, "_fetch", lambda _, work: work.mkdir())
    monkeypatch.setattr(whisper, "convert", lambda _, new, __: [shutil.copy(one, new) for one in sound.glob("[!d]*")])
    assert cli("models", "get", "large").code == 0
    assert (folder / "encoder.weights").read_bytes() == (sound / "encoder.weights").read_bytes()


def test_a_folder_from_before_there_were_checksums_opens(large, tmp_path):
    shutil.copytree(downloaded("large"), folder := tmp_path / "old", copy_function=os.link)
    manifest = json.loads((folder / MANIFEST).read_text())
    (folder / MANIFEST).unlink()
    (folder / MANIFEST).write_text(json.dumps({key: one for key, one in manifest.items() if key != "checksums"}))
    assert asr.Recognizer(HOME, model=folder).decode(CLIP).text == CLIP_TEXT

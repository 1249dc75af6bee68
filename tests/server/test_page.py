"""The authors' page in headless Chromium, with a file as the microphone. Screenshots go to pytest's tmp_path."""

import shutil

import numpy as np
import pytest
import soundfile
from helpers import CLIP, HOME
from playwright.sync_api import expect, sync_playwright

from wfst_asr.io.audio import read_audio

expect.set_options(timeout=60_000)


@pytest.fixture
def page(serve, tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("install Chromium")
    soundfile.write(tmp_path / "microphone.wav", np.pad(read_audio(CLIP, 48_000), 72_000), 48_000)
    flags = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={tmp_path}/microphone.wav",
    ]
    address, faults = f"http://127.0.0.1:{serve('--token', 'key')}/", []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=[*flags, "--disable-quic"]).new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith((address, "blob:")) or faults.append(request.url))
        page.goto(f"{address}?token=key")
        yield page
    assert faults == []


def test_speak_edit_and_drop_a_file(page, tmp_path):
    latest = page.locator("#results li").first
    expect(page.locator("#grammar")).to_have_value(HOME.read_text())
    page.click("#speak")
    expect(page.locator("#results")).to_contain_text("room = kitchen")
    page.click("#speak")
    expect(page.locator("#speak")).to_have_text("Speak")
    page.screenshot(path=tmp_path / "spoken.png")

    page.fill("#grammar", "#JSGF V1.0;\ngrammar g;\n\npublic <a> = turn on <plaec>;\n<place> = hall;")
    expect(page.locator("#verdict")).to_have_text("Line 4: unknown rule <plaec>; did you mean <place>?")
    expect(page.locator("#lines .bad")).to_have_text("4")
    page.screenshot(path=tmp_path / "error.png")

    page.fill("#grammar", "public <lit> = turn on the kitchen light {what=<img src=x>};")
    expect(page.locator("#verdict")).to_have_text("The grammar compiles.")
    page.set_input_files("#file", CLIP)
    expect(latest).to_contain_text("what = <img src=x>")
    expect(latest.locator(".word")).to_have_count(5)

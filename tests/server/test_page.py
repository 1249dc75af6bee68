"""The authors' page in headless Chromium, with a file as the microphone. Screenshots go to pytest's tmp_path."""

import shutil
import zipfile

import numpy as np
import pytest
import soundfile
from benchmarks.data import BARISTA, RATE, order_slots, orders
from helpers import CLIP, CLIP_TEXT, HOME
from playwright.sync_api import expect, sync_playwright

from wfst_asr.io.audio import read_audio

expect.set_options(timeout=60_000)

WORST_CONTRAST = """() => {
  const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(part => part / 255)
    .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
    .reduce((sum, part, index) => sum + part * [0.2126, 0.7152, 0.0722][index], 0.05);
  const behind = node => getComputedStyle(node).backgroundColor.startsWith("rgba")
    ? behind(node.parentElement) : getComputedStyle(node).backgroundColor;
  const texts = [...document.querySelectorAll("body *:not(textarea)")].filter(node => node.innerText);
  return Math.min(...texts.map(node => light(getComputedStyle(node).color) / light(behind(node)))
    .map(ratio => Math.max(ratio, 1 / ratio)));
}"""


@pytest.fixture(scope="module")
def order(shared):
    """Real speech, and its slots."""
    name, samples = next(iter(orders(every=207).items()))
    return samples, order_slots()[name]


@pytest.fixture(scope="module")
def browser(order, tmp_path_factory):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("install Chromium")
    soundfile.write(microphone := tmp_path_factory.mktemp("page") / "microphone.wav", np.pad(order[0], RATE), RATE)
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=[*flags, f"--use-file-for-fake-audio-capture={microphone}"]
        )


@pytest.fixture
def visit(browser):
    faults, contexts = [], []

    def visit(server, query="", **options):
        contexts.append(browser.new_context(**options))
        page, address = contexts[-1].new_page(), f"http://127.0.0.1:{server.port}/"
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith((address, "blob:")) or faults.append(request.url))
        page.goto(address + query)
        expect(page.locator("#verdict")).to_contain_text("The grammar compiles.")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture(scope="module")
def server(serve):
    return serve("--grammar", f"coffee={BARISTA}", "--grammar", "dictation")


def saved(page, button, folder):
    with page.expect_download() as download:
        page.click(button)
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def row(page, name):
    return page.locator("#results > li", has_text=name)


def test_speaking_by_keyboard_on_a_phone_while_a_rule_is_half_typed(visit, server, order, tmp_path):
    page = visit(server, viewport={"width": 360, "height": 640})
    page.select_option("#served", "coffee")
    expect(page.locator("#grammar")).to_have_value(text := BARISTA.read_text())
    page.focus("#grammar")
    while not page.evaluate("document.activeElement.id == 'speak'"):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    heard = page.locator("#results .slot", has_text=f"coffeeDrink = {order[1]['coffeeDrink']}")
    expect(heard.first).to_be_in_viewport()
    expect(page.locator("#speak")).to_be_focused()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.screenshot(path=tmp_path / "phone.png")

    page.fill("#grammar", text + "<half> = (")
    expect(page.locator("#results > li").nth(1)).to_contain_text("It runs once the grammar compiles")
    expect(heard).to_have_count(0)
    page.fill("#grammar", text)
    expect(heard.nth(1)).to_be_visible()
    page.press("#speak", "Enter")
    expect(page.locator("#speak")).to_have_text("Speak")


def test_work_survives_a_reload_and_a_restart_and_what_is_shown_is_used(visit, serve, write, tmp_path):
    server = serve("--token", "a+b", grammar=(path := write("lamp.jsgf", "public <old> = open the door;")))
    page, draft = visit(server, "?token=a+b"), f"public <lit> = {CLIP_TEXT} {{what=<img src=x>}};"
    path.write_text(served := f"public <new> = {CLIP_TEXT};")
    expect(page.locator("#grammar")).to_have_value(served)
    page.fill("#grammar", draft)
    page.set_input_files("#file", CLIP)
    expect(row(page, CLIP.name)).to_contain_text("what = <img src=x>")

    server.stop()
    expect(page.locator("#connection")).to_contain_text("does not answer")
    path.write_text(served := f"public <newer> = {CLIP_TEXT};")
    server.start_again()
    page.reload()
    expect(page.locator("#notice")).to_contain_text("lamp.jsgf has changed")
    expect(row(page, CLIP.name)).to_contain_text("what = <img src=x>")
    assert saved(page, "#save", tmp_path / "saved").read_text() == draft

    page.click("#revert")
    expect(row(page, CLIP.name)).to_contain_text("newer")
    expect(row(page, CLIP.name)).to_contain_text("Changed. It was: lit")
    page.set_input_files("#grammar-file", write("list.txt", "\ufeffstop\r\ngo -> start\r\n"))
    expect(page.locator("#grammar")).to_have_value("stop\ngo -> start\n")
    page.click("#revert")
    page.click("#aside-box summary")
    page.click("#aside button:has-text('lamp.jsgf')")
    expect(page.locator("#grammar")).to_have_value(draft)
    page.fill("#grammar", "")
    expect(page.locator("#verdict")).to_contain_text("the grammar is empty")
    expect(row(page, CLIP.name)).to_contain_text("It runs once the grammar compiles")


def test_a_draft_has_the_servers_lists_imports_lexicon_and_wake_phrase(visit, serve, write):
    write("lamps.jsgf", "grammar lamps; public <lamp> = light;")
    grammar = write("main.jsgf", text := "import <lamps.lamp>;\npublic <go> = on the <room> {room} <lamp>;")
    lists = "--slot", f"room={write('rooms.txt', 'K2')}", "--lexicon", write("own.dict", "K2 K IH CH AH N")
    page = visit(serve(*lists, "--wake", "turn", grammar=grammar))
    page.fill("#grammar", text.replace("go", "edited"))
    page.set_input_files("#file", CLIP)
    expect(row(page, CLIP.name).locator(".bar").last).to_contain_text("editedroom = K2")
    for fact in "wake phrase “turn”", "<room> is replaced by rooms.txt", "lamps.jsgf", "own.dict":
        expect(page.locator("#in-use")).to_contain_text(fact)


def test_errors_sentences_and_pronunciations(visit, server, tmp_path, cli):
    page = visit(server)
    page.fill("#grammar", "#JSGF V1.0;\ngrammar g;\n\npublic <a> = turn on <plaec>;\n<place> = hall;")
    expect(page.locator("#verdict")).to_have_text("Line 4, column 22: unknown rule <plaec>; did you mean <place>?")
    expect(page.locator("#lines > :nth-child(4) mark")).to_have_text("<plaec>")
    page.click("#verdict button")
    assert page.evaluate("grammar.value.slice(grammar.selectionStart)").startswith("<plaec>")

    page.fill("#grammar", text := "public <a> = turn on the (zyxel | right | write) {room} light;")
    page.fill("#sentence", "Turn on the sofa light")
    expect(page.locator("#meaning mark")).to_have_text("sofa")
    page.click("#meaning button:text('right')")
    page.click("#meaning button:text('light')")
    expect(page.locator("#meaning")).to_contain_text("room = right")
    expect(page.locator("#examples button")).to_have_count(3)
    expect(page.locator("#alikes")).to_contain_text("turn on the write light")

    page.set_input_files("#file", CLIP)
    expect(row(page, CLIP.name)).to_contain_text("No match: it is not in the grammar")
    page.click("#verdict button:has-text('zyxel')")
    expect(page.locator("#origin")).to_contain_text("Guessed")
    page.fill("#phones", "K IH TCH")
    page.press("#phones", "Enter")
    expect(page.locator("#phones-fault")).to_contain_text("no phone 'TCH'")
    page.fill("#phones", "K IH CH AH")
    page.click("#key-box summary")
    expect(page.locator("#key li:has(code)")).to_have_count(39)
    page.get_by_label("Add N", exact=True).click()
    page.press("#phones", "Enter")
    expect(row(page, CLIP.name)).to_contain_text("room = zyxel")
    lexicon = saved(page, "#save-lexicon", tmp_path)
    assert text == saved(page, "#save", tmp_path).read_text()
    assert "zyxel" in cli("decode", tmp_path / HOME.name, CLIP, "--lexicon", lexicon).out


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_recordings_are_named_played_explained_and_saved_for_evaluate(scheme, visit, server, shared, tmp_path, cli):
    page, negated = visit(server, color_scheme=scheme), shared / "faults/dont-turn-on.flac"
    soundfile.write(twice := tmp_path / "twice é.wav", np.tile(np.pad(read_audio(CLIP, RATE), RATE), 2), RATE)
    page.set_input_files("#file", [twice, negated, CLIP, HOME])
    expect(page.locator("#partial")).to_contain_text("cannot read home.jsgf")
    expect(row(page, negated.name)).to_contain_text("No match: it was negated")
    expect(row(page, twice.name).locator(".intent")).to_have_count(2)
    page.get_by_label(f"Play {twice.name}").click()
    expect(page.get_by_label(f"Play {twice.name}")).to_have_attribute("aria-pressed", "true")
    page.get_by_label(f"What was said in {CLIP.name}").fill("turn off the hall light")
    page.fill("#sentence", "dim the sofa light")
    expect(page.locator("#tally")).to_have_text("2 matched, 1 did not match, 1 wrong")
    page.screenshot(path=tmp_path / f"{scheme}.png", full_page=True)
    assert page.evaluate(WORST_CONTRAST) >= 4.5

    zipfile.ZipFile(saved(page, "#save-folder", tmp_path)).extractall(tmp_path)
    (figures,) = cli("evaluate", HOME, tmp_path / "recordings", "--json").json
    assert (figures["recordings"], figures["right"], figures["wrong"]) == (4, 3, 1)


def test_a_long_file_shows_progress_can_be_cancelled_and_outlives_the_server(visit, serve, order, tmp_path):
    page = visit(server := serve())
    soundfile.write(long := tmp_path / "long.wav", np.tile(order[0], 100), RATE)
    page.set_input_files("#file", long)
    page.wait_for_selector("progress[value]")
    page.click("button:text('Cancel')")
    expect(row(page, "long.wav")).to_contain_text("It was cancelled")
    page.click("button:text('Run again')")
    server.stop()
    expect(row(page, "long.wav")).to_contain_text("No result. The server does not answer")
    server.start_again()
    expect(row(page, "long.wav").locator("summary")).to_contain_text("stretches of sound matched nothing")


def test_a_grammar_that_cannot_be_shown_is_said_to_be_in_use(visit, server):
    page = visit(server)
    page.select_option("#served", "dictation")
    expect(page.get_by_placeholder("the server's dictation is in use")).to_have_value("")
    page.set_input_files("#file", CLIP)
    expect(row(page, CLIP.name).locator(".word")).to_have_count(5)


def test_a_draft_is_judged_and_saved_as_the_server_would_read_its_file(visit, serve, write, tmp_path, cli):
    text = "#JSGF V1.0 ISO8859-1;\ngrammar g;\npublic <a> = open the café;"
    page = visit(serve(grammar=write("cafe.jsgf", text.encode("latin-1"))))
    assert cli("parse", saved(page, "#save", tmp_path / "saved"), "open the café").code == 0
    page.fill("#grammar", "grammar g;\npublic a = stop;")
    expect(page.locator("#verdict")).to_contain_text("Line 2")
    page.fill("#grammar", "stop\ngo -> start")
    expect(page.locator("#verdict")).to_contain_text("The grammar compiles.")
    assert saved(page, "#save", tmp_path).name == "cafe.txt"


def test_a_second_tab_follows_typing_and_does_not_disturb_it(visit, server):
    other = (page := visit(server)).context.new_page()
    other.goto(page.url)
    expect(other.locator("#verdict")).to_contain_text("The grammar compiles.")
    page.press("#grammar", "Control+Home")
    page.keyboard.type(typed := "// the quick brown fox jumps over the lazy dog\n")
    for tab in other, page:
        expect(tab.locator("#grammar")).to_have_value(typed + HOME.read_text())

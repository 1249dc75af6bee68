"""The authors' page in headless Chromium, with a file as the microphone. Screenshots go to pytest's tmp_path."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
import soundfile
from benchmarks.data import BARISTA, RATE, order_slots, orders
from helpers import CLIP, CLIP_TEXT, HOME, quiet
from playwright.sync_api import expect, sync_playwright

import wfst_asr as asr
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


def evaluated(page, folder, cli):
    """How many of the saved recordings `evaluate` finds right, and the marks of the others."""
    subprocess.run(["unzip", "-qo", saved(page, "#save-folder", folder)], cwd=folder, check=True)
    (figures,) = cli("evaluate", HOME, folder / "recordings", "--json").json
    return figures["right"], {one["id"]: one["mark"] for one in figures["failures"]}


def drop(page, *paths):
    script = """files => {
      const dataTransfer = new DataTransfer();
      for (const [name, bytes] of files) dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
      document.dispatchEvent(new DragEvent("drop", {dataTransfer}));
    }"""
    page.evaluate(script, [(path.name, list(path.read_bytes())) for path in paths])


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
    expect(page.locator("#partial")).to_contain_text("home.jsgf: not readable as audio")
    expect(row(page, negated.name)).to_contain_text("No match: it was negated")
    expect(row(page, twice.name).locator(".intent")).to_have_count(2)
    page.get_by_label(f"Play {twice.name}").click()
    expect(page.get_by_label(f"Play {twice.name}")).to_have_attribute("aria-pressed", "true")
    page.get_by_label(f"What was said in {CLIP.name}").fill("turn off the hall light")
    page.fill("#sentence", "dim the sofa light")
    expect(page.locator("#tally")).to_have_text("2 matched, 1 did not match, 1 wrong")
    page.screenshot(path=tmp_path / f"{scheme}.png", full_page=True)
    assert page.evaluate(WORST_CONTRAST) >= 4.5

    assert evaluated(page, tmp_path, cli) == (2, {CLIP.stem: "wrong"})


def test_a_long_file_shows_progress_can_be_cancelled_and_outlives_the_server(visit, serve, order, tmp_path):
    page = visit(server := serve())
    soundfile.write(long := tmp_path / "long.wav", np.tile(order[0], 100), RATE)
    page.set_input_files("#file", long)
    page.wait_for_selector("progress[value]")
    page.click("button:text('Cancel')")
    expect(row(page, "long.wav")).to_contain_text("It was cancelled")
    page.fill("#grammar", HOME.read_text() + "// an edit")
    page.set_input_files("#file", CLIP)
    expect(row(page, CLIP.name)).to_contain_text("room = kitchen")
    expect(row(page, "long.wav")).to_contain_text("It was cancelled")
    page.click("button:text('Run again')")
    expect(row(page, "long.wav")).to_contain_text("Running")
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


def test_the_saved_folder_gets_the_marks_that_the_page_shows(visit, server, say, tmp_path, cli):
    on, off = CLIP_TEXT, "turn off the hall light"
    takes = {
        "café": ([on], on, "Right"),
        "paused": (["don't", on], f"don't {on}", "Right"),
        "lost": (["don't", on], on, "Wrong"),
        "two": ([on, off], f"{on}; {off}", "Right"),
        "extra": ([on, off], on, "Wrong"),
    }
    page = visit(server)
    for name, (spoken, typed, mark) in takes.items():
        samples = np.concatenate([part for one in spoken for part in (quiet(0.6), say(one))])
        soundfile.write(path := tmp_path / f"{name}.wav", samples, RATE)
        page.set_input_files("#file", path)
        page.get_by_label(f"What was said in {path.name}").fill(typed)
        expect(row(page, path.name)).to_contain_text(f"{mark} for what was said")
    page.reload()
    expect(page.locator("#tally")).to_contain_text("2 wrong")
    assert evaluated(page, tmp_path, cli) == (3, {"lost": "false_reject", "extra": "false_accept"})


def test_no_label_is_dropped_in_silence(visit, server, tmp_path, cli):
    page = visit(server)
    page.set_input_files("#file", CLIP)
    expect(row(page, CLIP.name)).to_contain_text("room = kitchen")
    page.fill("#grammar", HOME.read_text().replace("<switch>", "<renamed>"))
    assert evaluated(page, tmp_path, cli) == (0, {CLIP.stem: "wrong"})
    page.fill("#grammar", "public <broken> = (")
    page.set_input_files("#file", shutil.copy(CLIP, tmp_path / "late.flac"))
    expect(row(page, "late.flac")).to_contain_text("It runs once the grammar compiles")
    assert evaluated(page, tmp_path, cli) == (0, {CLIP.stem: "wrong"})
    assert json.loads((tmp_path / "recordings/labels.jsonl").read_text())["intent"] == "renamed"
    expect(page.locator("#partial")).to_contain_text("before the last edit: synthetic-command.flac")
    expect(page.locator("#partial")).to_contain_text("nothing is typed: late.flac")


def test_it_takes_the_audio_that_decode_does_and_a_transcript_with_it(visit, server, write, tmp_path):
    samples, page = read_audio(CLIP, RATE), visit(server)
    soundfile.write(tmp_path / "inverted.wav", np.c_[samples, -samples], RATE)
    soundfile.write(tmp_path / "apple.aiff", samples, RATE)
    soundfile.write(tmp_path / "alac.caf", samples, RATE, "ALAC_16")
    soundfile.write(tmp_path / "gsm.wav", read_audio(CLIP, 8_000), 8_000, "GSM610")
    drop(page, *(files := sorted(tmp_path.iterdir())), write("apple.txt", CLIP_TEXT))
    for file in files:
        expect(row(page, file.name)).to_contain_text("room = kitchen")
    expect(row(page, "apple.aiff")).to_contain_text("Right for what was said")
    expect(page.locator("#grammar")).to_have_value(HOME.read_text())


def test_a_double_click_removes_one_thing_and_that_can_be_undone(visit, server, tmp_path):
    page = visit(server)
    page.set_input_files("#file", [CLIP, shutil.copy(CLIP, tmp_path / "other.flac")])
    expect(page.locator("#tally")).to_have_text("2 matched")
    page.get_by_label("Remove other.flac").dblclick(delay=50)
    expect(page.locator("#tally")).to_have_text("1 matched")
    page.click("#undo button")
    expect(page.locator("#tally")).to_have_text("2 matched")
    for text in "stop", "go":
        page.fill("#grammar", text)
        page.click("#revert")
    page.click("#aside-box summary")
    page.locator("#aside button:text('Discard')").first.dblclick(delay=50)
    expect(page.locator("#aside li")).to_have_count(1)
    page.click("#undo button")
    expect(page.locator("#aside li")).to_have_count(2)


def test_the_saved_lexicon_has_every_correction_and_the_servers_own(visit, serve, write, tmp_path):
    served = write("served/corrections.dict", "zyxel Z AY K S AH L\nhall HH AO L Z")
    page = visit(serve("--lexicon", served, "--grammar", f"other={write('other.txt', 'stop')}"))
    for grammar, word, phones in ("default", "hall", "HH AA L"), ("other", "stop", "S T AO P"):
        page.select_option("#served", grammar)
        page.fill("#word", word)
        expect(page.locator("#phones")).to_have_value(re.compile(f"^{phones[0]}"))
        page.fill("#phones", phones)
        page.press("#phones", "Enter")
        expect(page.locator("#corrections")).to_contain_text(phones)
    lexicon = asr.Lexicon.read(saved(page, "#save-lexicon", tmp_path))
    assert {word: [" ".join(way.phones) for way in lexicon[word]] for word in lexicon} == {
        "zyxel": ["Z AY K S AH L"],
        "hall": ["HH AA L"],
        "stop": ["S T AO P"],
    }


def test_a_large_grammar_can_be_edited_and_no_sentence_waits_for_its_sound_alikes(visit, serve, write):
    types = " | ".join(
        f"{name} <builtin:grammar/{name}> {{{name}}}" for name in ("date", "currency", "number", "phone")
    )
    page = visit(serve(grammar=write("large.jsgf", text := f"grammar g; public <a> = {types};")))
    page.fill("#sentence", "number seven")
    expect(page.locator("#meaning")).to_contain_text("number = 7")
    page.fill("#grammar", text + "\n")
    page.fill("#sentence", "number nine")
    assert "7" not in page.inner_text("#meaning")
    expect(page.locator("#meaning")).to_contain_text("number = 9")
    expect(page.locator("#verdict")).to_contain_text("The grammar compiles.")


def test_messages_name_the_true_cause(visit, serve, write, say, tmp_path):
    server = serve("--slot", f"room={write('rooms.txt', 'kitchen')}", "--wake", "hey computer", "--token", "old")
    page = visit(server, "?token=old")
    soundfile.write(talk := tmp_path / "talk.wav", say("which way did the zebras go"), RATE)
    page.set_input_files("#file", [CLIP, talk])
    expect(row(page, CLIP.name)).to_contain_text("does not start with “hey computer”")
    expect(row(page, talk.name)).to_contain_text("No match")
    assert "“…”" not in page.inner_text("#results")
    page.fill("#grammar", HOME.read_text().replace("<room>", "<place>"))
    expect(page.locator("#verdict")).to_contain_text("would refuse this file: there is no <room>, which --slot fills")
    page.fill("#grammar", "language: en\nintents:\n  Go:\n    data:\n      - sentences:\n          - go (home")
    expect(page.locator("#verdict")).to_contain_text("Line 6")

    refuse = "() => Promise.reject(new DOMException('', 'NotAllowedError'))"
    page.evaluate(f"() => {{ navigator.mediaDevices.getUserMedia = {refuse} }}")
    page.click("#speak")
    expect(page.locator("#partial")).to_contain_text("The microphone was refused")
    page.evaluate("history.replaceState(null, '', '?token=stale')")
    expect(page.locator("#connection")).to_contain_text("does not take this token")


def test_a_negated_command_after_another_is_a_recording_of_its_own(visit, server, say):
    page, samples = visit(server), np.r_[quiet(0.5), say(CLIP_TEXT), quiet(0.7), say(f"don't {CLIP_TEXT}"), quiet(3)]
    script = """samples => { navigator.mediaDevices.getUserMedia = async () => {
      const context = new AudioContext({sampleRate: 16000}), buffer = context.createBuffer(1, samples.length, 16000);
      buffer.copyToChannel(Float32Array.from(samples), 0);
      const source = new AudioBufferSourceNode(context, {buffer}), sink = context.createMediaStreamDestination();
      source.connect(sink);
      source.start(1);
      return sink.stream;
    } }"""
    page.evaluate(script, samples.tolist())
    page.click("#speak")
    expect(page.locator("#results")).to_contain_text("it was negated")
    expect(page.locator("#tally")).to_have_text("1 matched, 1 did not match")
    expect(page.locator("#results .intent")).to_have_count(1)


def test_the_page_is_served_with_its_security_headers(browser, server):
    headers = (page := browser.new_page()).goto(f"http://127.0.0.1:{server.port}/").headers
    page.close()
    assert "default-src 'none'" in headers["content-security-policy"] and headers["referrer-policy"] == "no-referrer"


def test_dictation_shows_its_written_text_and_either_form_is_right(visit, server, say, tmp_path):
    page = visit(server)
    page.select_option("#served", "dictation")
    soundfile.write(path := tmp_path / "said.wav", say("it costs twenty five dollars"), RATE)
    page.set_input_files("#file", path)
    expect(page.locator(".written")).to_contain_text("$25")
    spoken = " ".join(page.locator(".word > span").all_inner_texts())
    for typed, mark in (spoken, "Right"), ("hello", "Wrong"), (page.inner_text(".written")[9:], "Right"):
        page.get_by_label("What was said in said.wav").fill(typed)
        expect(row(page, "said.wav")).to_contain_text(f"{mark} for what was said")


def test_a_recording_with_no_samples_holds_up_no_other(visit, server, tmp_path):
    page = visit(server)
    soundfile.write(empty := tmp_path / "empty.wav", np.zeros(0), RATE)
    page.set_input_files("#file", empty)
    expect(page.locator("#partial")).to_contain_text("empty.wav: it has no sound in it")
    page.evaluate("import('./page/recordings.js').then(({addRecording}) => addRecording('stored', new Int16Array()))")
    page.set_input_files("#file", CLIP)
    expect(page.locator("#tally")).to_have_text("1 matched, 1 did not match")
    page.reload()
    expect(page.locator("#tally")).to_have_text("1 matched, 1 did not match")


def test_a_typed_sentence_is_complete(visit, serve, write, tmp_path, cli):
    grammar = write("home.jsgf", "public <a> = turn on {state} the [kitchen {room}] light;")
    page = visit(serve(grammar=grammar))
    page.set_input_files("#file", CLIP)
    page.get_by_label(f"What was said in {CLIP.name}").fill("turn on the light")
    expect(row(page, CLIP.name)).to_contain_text("Wrong for what was said")
    subprocess.run(["unzip", "-qo", saved(page, "#save-folder", tmp_path)], cwd=tmp_path, check=True)
    assert cli("evaluate", grammar, tmp_path / "recordings", "--json").json[0]["wrong"] == 1


def test_a_draft_is_in_its_own_language_even_while_it_is_broken(visit, serve, server, write):
    german = "#JSGF V1.0 UTF-8 de;\ngrammar g;\npublic <a> = licht an;"
    page = visit(serve(grammar=write("licht.jsgf", german)))
    expect(page.locator("#in-use")).to_contain_text("language German")
    page.set_input_files("#grammar-file", HOME)
    page.set_input_files("#file", CLIP)
    expect(page.locator("#in-use")).to_contain_text("language English")
    page.fill("#grammar", CLIP_TEXT)
    expect(row(page, CLIP.name).locator(".word")).to_have_count(5)
    expect(page.locator("#in-use")).to_contain_text("language English")

    page = visit(server)
    page.fill("#grammar", german.replace(";", "", 2).replace(" de", " de;"))
    expect(page.locator("#verdict")).to_contain_text("Line")
    page.fill("#word", "licht")
    expect(page.locator("#origin")).to_contain_text("in German")
    expect(page.locator("#phones")).to_have_value("/lɪçt/")


def test_the_saved_lexicon_keeps_the_served_file_as_it_was_written(visit, serve, write, tmp_path):
    text = "# Names\nKüche\t/ˈkʏçə/\nSonos  S OW1 N OW0 S\n"
    page = visit(serve("--lexicon", write("served/names.dict", text)))
    page.fill("#word", "Sonos")
    expect(page.locator("#origin")).to_contain_text("/soʊnoʊs/")
    page.fill("#word", "hall")
    expect(page.locator("#phones")).to_have_value(re.compile("^HH"))
    page.fill("#phones", "HH AA L")
    page.press("#phones", "Enter")
    assert saved(page, "#save-lexicon", tmp_path).read_text() == f"{text}hall HH AA L\n"


def test_tabs_share_their_recordings_and_a_name_keeps_its_script(visit, server, tmp_path, cli):
    other = (page := visit(server)).context.new_page()
    other.goto(page.url)
    expect(other.locator("#verdict")).to_contain_text("The grammar compiles.")
    page.set_input_files("#file", shutil.copy(CLIP, tmp_path / "रसोई की बत्ती.flac"))
    page.get_by_label("What was said in").fill("turn off the hall light")
    expect(other.locator("#tally")).to_have_text("1 matched, 1 wrong")
    assert evaluated(other, tmp_path, cli) == (0, {"रसोई-की-बत्ती": "wrong"})
    page.get_by_label("Remove रसोई").click()
    expect(other.locator("#results > li")).to_have_count(0)


def test_slips_in_a_template_and_words_that_cannot_be_guessed_have_their_lines(visit, server):
    page, text = visit(server), "language: en\nintents:\n  Go:\n    data:\n      - sentences:\n          - go {volum}"
    page.fill("#grammar", text + "\nlists:\n  volume:\n    valeus: [low]")
    expect(page.locator("#verdict")).to_contain_text("Line 9, column 5: the list 'volume' needs 'values:'")
    page.fill("#grammar", text + "\n          - stop\nlists:\n  volume:\n    values: [low]")
    expect(page.locator("#verdict")).to_contain_text("on line 6 cannot be said; did you mean {volume}?")
    page.fill("#grammar", "grammar g;\npublic <a> = open the кухня;")
    expect(page.locator("#verdict")).to_contain_text("Line 2, column 23: no pronunciation for 'кухня'")


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "UTF-16"])
def test_a_file_is_opened_and_saved_in_an_encoding_that_the_server_reads(encoding, visit, server, write, tmp_path, cli):
    page, text = visit(server), "#JSGF V1.0 {};\ngrammar g;\npublic <a> = call Zoë;"
    page.set_input_files("#grammar-file", write("call.jsgf", text.format(encoding).encode(encoding)))
    expect(page.locator("#grammar")).to_have_value(text.format(encoding))
    page.fill("#grammar", text.format("US-ASCII"))
    expect(page.locator("#verdict")).to_contain_text("The grammar compiles.")
    assert cli("parse", saved(page, "#save", tmp_path / "saved"), "call Zoë").code == 0


def test_removing_stops_the_sound_a_message_stays_and_a_cancelled_run_stays_so(visit, server, order, tmp_path):
    page = visit(server)
    page.evaluate("() => { const {play} = Audio.prototype; Audio.prototype.play = function () { "
                  "window.player = this; return play.call(this) } }")  # fmt: skip
    soundfile.write(long := tmp_path / "long.wav", np.tile(order[0], 100), RATE)
    page.set_input_files("#file", long)
    page.wait_for_selector("progress[value]")
    page.click("button:text('Cancel')")
    expect(row(page, "long.wav")).to_contain_text("It was cancelled")
    other = page.context.new_page()
    other.goto(page.url)
    expect(row(other, "long.wav")).to_contain_text("It was cancelled")
    page.get_by_label("Play long.wav").click()
    assert not page.evaluate("player.paused")
    page.get_by_label("Remove long.wav").click()
    assert page.evaluate("player.paused")

    page.click("#speak")
    page.set_input_files("#file", HOME)
    expect(page.locator("#results > li").first).to_contain_text("spoken")
    expect(page.locator("#partial")).to_contain_text("home.jsgf: not readable as audio")


def test_readings_that_were_not_accepted_do_not_look_like_a_command(visit, serve, write):
    page = visit(serve(grammar=write("a.txt", f"{CLIP_TEXT} -> one\nturn on the kitchen lite -> two")))
    page.set_input_files("#file", CLIP)
    expect(page.locator("#results .reading")).to_have_count(2)
    expect(page.locator("#results .reading").first).to_contain_text("Not accepted")
    expect(page.locator("#results .intent, #results .slot")).to_have_count(0)

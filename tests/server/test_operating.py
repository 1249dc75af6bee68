"""Several grammars, settings for each turn, files that change, and what the operator is told."""

import asyncio
import json
import re
import shutil
import subprocess
import sys
import threading
from functools import partial

import numpy as np
import pytest
from helpers import CLIP, CLIP_SLOTS, CLIP_TEXT, HOME
from prometheus_client.parser import text_string_to_metric_families
from vosk_client import ask, client, configure, pcm, speak, turn
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from wfst_asr.server import vosk
from wfst_asr.server.access import Access
from wfst_asr.server.lanes import Lane
from wfst_asr.server.memory import Full
from wfst_asr.server.served import DEFAULT, Served
from wfst_asr.server.service import Service

TOKEN = "?token=a+b/c="


@pytest.fixture(scope="module")
def server(serve):
    yes_no = HOME.with_name("yes-no.txt")
    return serve("--grammar", f"confirm={yes_no}", "--grammar", "dictation", "--token", "a+b/c=")


def metrics(server):
    families = text_string_to_metric_families(server.get("/metrics" + TOKEN)[1])
    return {(one.name, *sorted(one.labels.values())): one.value for family in families for one in family.samples}


def test_a_client_picks_a_grammar_and_its_settings_at_each_turn(server):
    with client(server, TOKEN) as connection, client(server, TOKEN) as other:
        assert turn(connection, grammar="confirm")["status"] == "no-match"
        dictated = turn(connection, grammar="dictation")
        assert dictated["intent"] is None and dictated["text"].endswith("the kitchen light")
        assert turn(connection, grammar="default", slots={"room": {"kitchen": "K1"}})["slots"]["room"] == "K1"
        assert turn(other)["slots"] == CLIP_SLOTS
        assert turn(connection, grammar="confirm", sensitivity=0)["status"] == "no-match"
        assert turn(connection, grammar="default")["status"] == "no-match"
        assert turn(connection, sensitivity=None, phrase_list=[CLIP_TEXT])["intent"] is None
        assert turn(connection, phrase_list=[])["slots"]["room"] == "K1"
        assert turn(connection, slots={"room": None})["slots"] == CLIP_SLOTS


def test_endpoint_times_apply_from_when_they_are_sent(server):
    def replies_until_a_result(audio):
        return next(count for count, reply in enumerate(speak(connection, audio)) if "partial" not in reply)

    with client(server, TOKEN) as connection:
        usual = replies_until_a_result(pcm(pause=4))
        configure(connection, extensible=2.5)
        assert replies_until_a_result(pcm(pause=4)) - usual == pytest.approx(10, abs=1)  # each is 0.2 s
        configure(connection, no_input=1)
        assert replies_until_a_result(bytes(24_000)) == pytest.approx(5, abs=1)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"sensitivty": 0.5}, "no key 'sensitivty'"),
        ({"sensitivity": 2}, "from 0 to 1"),
        ({"sensitivity": "high"}, "must be a number"),
        ({"complete": True}, "must be a number"),
        ({"max_length": float("nan")}, "must be a number"),
        ({"unfinished": -1}, "above 0"),
        ({"grammar": "menu"}, "there are default, confirm, dictation"),
        ({"grammar": [7]}, "must be the name"),
        ({"grammar": "confirm", "phrase_list": ["yes"]}, "one or the other"),
        ({"slots": {"room": str(HOME.with_name("rooms.txt"))}}, "must give each rule a list"),
        ({"slots": {"room": [["hall"]]}}, "text or numbers"),
        ({"slots": {"rom": ["hall"]}}, "no rule <rom>"),
        ({"slots": {"room": ["hall"] * 20_001}}, "limit of 20,000"),
        ({"grammar": "dictation", "slots": {"room": ["hall"]}}, "only a rule grammar"),
    ],
)
def test_what_cannot_be_honoured_is_an_error(config, message, server):
    with client(server, TOKEN) as connection:
        assert message in ask(connection, {"config": config})["error"]


@pytest.mark.parametrize("grammar", ["default", "confirm"])
def test_speech_is_signalled_as_it_begins_in_or_out_of_the_grammar(grammar, server, home):
    onset, hiss = 2 + home.decode(CLIP).words[0].start, np.random.default_rng(0).normal(0, 30, 16_000).astype("<i2")
    with client(server, TOKEN) as connection:
        configure(connection, grammar=grammar)
        signs = [reply.get("speech") for reply in speak(connection, hiss.tobytes() + pcm(pause=4))]
    assert onset < (signs.index(True) + 1) * 0.2 < onset + 0.5 and all(signs[13:18]) and not signs[-1]


def test_health_metrics_and_a_log_with_no_words(server, shared):
    before = metrics(server)
    with client(server, TOKEN) as connection:
        turn(connection, slots={"room": ["kitchen", "zyxelqua"]})
        turn(connection, pcm(pause=4, path=shared / "faults/dont-turn-on.flac"))
        during = metrics(server)
        ask(connection, {"eof": 1})
    number = server.logged(r"connection number=(\d+) .* results=2 ending=eof")[1]
    risen = {key: value - before.get(key, 0) for key, value in during.items()}
    assert risen["wfst_asr_results_total", "", "default", "ok"] == 1 == during["wfst_asr_streams",]
    assert risen["wfst_asr_results_total", "default", "negated", "no-match"] == 1
    assert risen["wfst_asr_result_latency_seconds_count",] == 2 and ("wfst_asr_behind_seconds",) in during
    assert re.findall(rf"result connection={number} grammar=default status=(\S+)", server.log) == ["ok", "no-match"]
    assert not re.search(r"kitchen|zyxelqua|switch|a\+b", server.log)
    assert f"the page is at http://127.0.0.1:{server.port}/" in server.log
    assert [server.get(path, Host="asr.example")[0] for path in ("/health", "/metrics")] == [200, 401]


def test_words_and_audio_are_kept_where_the_operator_asks(serve, tmp_path, home):
    server = serve("--log-words", "--save-audio", tmp_path / "kept")
    with client(server) as connection:
        turn(connection, bytes(16_000 * 60) + pcm(pause=2))
    name = server.logged(rf'audio=(\S+) text="{CLIP_TEXT}" intent=switch')[1]
    assert home.decode(tmp_path / "kept" / name).slots == CLIP_SLOTS


def test_files_that_change_are_compiled_again_and_broken_ones_are_not_used(serve, write):
    grammar = write("main.jsgf", "import <lamps.lamp>; public <go> = turn on the <room> {room} <lamp>;")
    lamps, rooms = write("lamps.jsgf", "grammar lamps; public <lamp> = light;"), write("rooms.txt", "garage")
    server = serve("--slot", f"room={rooms}", "--grammar", f"other={write('other.txt', 'stop')}", grammar=grammar)
    with client(server) as connection:
        assert turn(connection)["status"] == "no-match"
        rooms.write_text("kitchen -> K")
        server.logged("compiled the grammar 'default' again")
        assert turn(connection)["slots"] == {"room": "K"}
        lamps.write_text("grammar lamps; public <lamp> = (light;")
        server.logged(r"error: \S+lamps.jsgf:1:\d+: .* stays as it was")
        assert turn(connection, slots={"room": ["kitchen"]})["slots"] == {"room": "kitchen"}
        assert 'grammar_broken{grammar="default"} 1.0' in server.get("/metrics")[1]
        lamps.write_text("grammar lamps; public <lamp> = light {kind};")
        server.logged("(?s)again.*again")
        assert turn(connection)["slots"] == {"room": "kitchen", "kind": "light"}
    grammar.write_text("public <go> = turn on the kitchen light;")
    server.logged("its slot list would go unheard; the grammar 'default' stays")
    write("com/acme/other.jsgf", "")
    grammar.write_text("import <com.acme.parts.*>; public <go> = <verb> <room>;")
    server.logged("cannot find grammar")
    write("com/acme/parts.jsgf", "grammar com.acme.parts; public <verb> = light;")
    server.logged("(?s)cannot find grammar.*again")
    assert "'other'" not in server.log


def test_a_served_graph_survives_being_written_over(serve, home, tmp_path):
    home.graph.save(path := tmp_path / "home.wfst")
    server = serve(grammar=path)
    shutil.copyfile(CLIP, path)
    server.logged("stays as it was")
    with client(server) as connection:
        assert turn(connection)["slots"] == CLIP_SLOTS


def test_past_its_capacity_it_refuses_new_streams_and_serves_the_old(home):
    service = Service(Served({DEFAULT: home}), Access())
    service.capacity = 2

    async def run():
        async with vosk.serving(service, 0) as address:
            first, _second = await connect(address, proxy=None), await connect(address, proxy=None)
            with pytest.raises(InvalidStatus, match="503"):
                await connect(address, proxy=None)
            await first.send(pcm(pause=2))
            reply = json.loads(await first.recv())
            await first.close()
            await asyncio.sleep(0.1)
            await connect(address, proxy=None)
            return reply

    assert asyncio.run(run())["slots"] == CLIP_SLOTS


def test_the_job_that_is_due_first_goes_first():
    async def run():
        lane, done, gate = Lane("test", 1), [], threading.Event()
        jobs = [lane.run(gate.wait), *(lane.run(partial(done.append, due), due) for due in (3, 1, 2))]
        asyncio.get_running_loop().call_later(0.05, gate.set)
        await asyncio.gather(*jobs)
        return done

    assert asyncio.run(run()) == [1, 2, 3]


def test_the_newest_of_too_many_streams_gives_way(home):
    service = Service(Served({DEFAULT: home}), Access())
    service.capacity = 6
    *older, newest = (service.admit() for _ in range(6))
    for visit in *older, newest:
        service.check_pace(visit)
        visit.behind = 2.0
    for visit in older:
        service.check_pace(visit)
    with pytest.raises(Full):
        service.check_pace(newest)


def test_a_log_that_nobody_reads_holds_nothing_up():
    script = """from wfst_asr.server.logs import log, unblocking_log
with unblocking_log():
    for _ in range(30_000): log.error("a line of the log")"""
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as process:
        assert process.wait(60) == 0

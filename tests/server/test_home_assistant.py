"""Against a mock of the commands in Home Assistant's source. `make test-home-assistant` has the real thing."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
import zipfile
from collections import Counter
from contextlib import suppress

import hassil
import pytest
import yaml
from benchmarks import home, languages
from benchmarks.data import RATE, SPEECH, transcribed
from helpers import CLIP, ROOT
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve as websocket_server
from wyoming.info import Describe, Info
from wyoming_client import exchange, transcribe
from zeroconf import Zeroconf

from wfst_asr.grammar.examples import sample_sentences
from wfst_asr.grammar.grammar import Grammar, Source
from wfst_asr.grammar.templates import template_rules
from wfst_asr.io.audio import read_audio
from wfst_asr.server.announcing import announced_addresses
from wfst_asr.server.home_assistant.home import Home

TOKEN = "eyJ.a-long-lived.token"


class Assistant:
    def __init__(self):
        self.names = {
            "light.desk": "Desk Lamp",
            "lock.front": "Front Door",
            "light.odd": "💡",
            "light.hidden": "Porch Light",
        }
        self.aliases, self._listening, self.port = {"light.desk": [None, "Reading (old) Lamp"]}, [], 0
        self.start()

    def start(self):
        self._server = websocket_server(self._converse, "127.0.0.1", self.port)
        self.port = self._server.socket.getsockname()[1]
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def stop(self):
        self._server.shutdown()
        for connection in self._listening:
            connection.close()

    def rename(self, entity, name):
        self.names[entity] = name
        event = {"id": 1, "type": "event", "event": {"event_type": "entity_registry_updated"}}
        for connection in set(self._listening):
            with suppress(ConnectionClosed):
                connection.send(json.dumps(event))

    def _converse(self, connection):
        with suppress(ConnectionClosed):
            connection.send(json.dumps({"type": "auth_required"}))
            is_known = json.loads(connection.recv()) == {"type": "auth", "access_token": TOKEN}
            connection.send(json.dumps({"type": "auth_ok" if is_known else "auth_invalid"}))
            for message in map(json.loads, connection if is_known else ()):
                self._listening += [connection] * (message["type"] == "subscribe_events")
                reply = {
                    "id": message["id"],
                    "type": "result",
                    "success": True,
                    "result": self._answers()[message["type"]],
                }
                connection.send(json.dumps(reply))

    def _answers(self):
        return {
            "subscribe_events": None,
            "get_config": {"language": "en-GB", "state": "RUNNING"},
            "homeassistant/expose_entity/list": {
                "exposed_entities": {one: {"conversation": "hidden" not in one} for one in self.names}
            },
            "get_states": [
                {"entity_id": one, "attributes": {"friendly_name": name}} for one, name in self.names.items()
            ],
            "config/entity_registry/get_entries": {
                one: {"aliases": self.aliases[one]} if one in self.aliases else None for one in self.names
            },
            "config/area_registry/list": [{"name": "Office", "aliases": ["Study"]}],
            "config/floor_registry/list": [{"name": "Upstairs", "aliases": []}],
            "conversation/sentences/list": {
                "trigger_sentences": ["where is raj [please]", "broken (one", "(a;b;c;d;e;f;g;h;i)"]
            },
            "assist_pipeline/pipeline/list": {
                "pipelines": [{"id": "a", "stt_language": "en"}],
                "preferred_pipeline": "a",
            },
        }


@pytest.fixture(scope="module")
def assistant():
    yield (assistant := Assistant())
    assistant.stop()


@pytest.fixture(scope="module")
def server(serve, assistant, shared, tmp_path_factory):
    (custom := tmp_path_factory.mktemp("custom_sentences") / "de/mine").mkdir(parents=True)
    sentence = " ".join(languages.utterances("de")[2].words)
    (custom / "a.yaml").write_text(
        yaml.dump({"language": "de", "intents": {"Mine": {"data": [{"sentences": [sentence]}]}}})
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME_ASSISTANT_TOKEN", TOKEN)
        options = "--home-assistant", f"http://127.0.0.1:{assistant.port}/", "--custom-sentences", custom.parents[1]
        return serve("--protocol", "wyoming", "--fallback", "dictation", *options, grammar="home-assistant")


def said(name):
    return read_audio(SPEECH / f"home/{name}.opus", RATE)


def test_exposed_names_triggers_and_no_near_misses(server):
    texts = [transcribe(server.port, said(name)) for name in ("plain-00", "plain-28", "plain-29")]
    assert texts == ["turn on the Desk Lamp", "where is raj", ""]
    assert "'💡'" in server.log and "'broken (one'" in server.log


def test_other_speech_is_transcribed(server):
    recordings, _ = transcribed("voices", 50)
    assert all(transcribe(server.port, samples).endswith(".") for samples in recordings)


def test_it_follows_changes_and_keeps_the_names_while_home_assistant_is_away(server, assistant):
    assistant.rename("light.odd", "Porch Light")
    server.logged("compiled the grammar 'default' again")
    assistant.stop()
    server.logged("keeping the last names")
    assert transcribe(server.port, said("plain-29")) == "turn off the Porch Light"
    assistant.names["switch.new"] = "Space Heater"
    assistant.start()
    server.logged(r"(?s)reached Home Assistant.*compiled the grammar 'default' again")
    assert transcribe(server.port, said("plain-36")) == "turn off the Space Heater" and TOKEN not in server.log


def test_each_request_has_its_language_and_describe_is_not_logged(server):
    (model,) = Info.from_event(exchange(server.port, Describe())).asr[0].models
    assert {"en", "de", "pt-BR", "nb", "ru"} <= {*model.languages} and "ja" not in model.languages
    sentence = languages.utterances("de")[2]
    assert transcribe(server.port, sentence.samples(RATE), language="de-DE") == " ".join(sentence.words)
    assert transcribe(server.port, said("plain-00"), language="ja") == ""
    assert server.log.count("audio_seconds=0.0") <= 1  # that is the request in Japanese, which is not heard


@pytest.mark.parametrize(("token", "message"), [("", "set HOME_ASSISTANT_TOKEN"), ("wrong", "refuses the token")])
def test_a_bad_token_stops_it_at_the_start(token, message, assistant, cli, monkeypatch):
    monkeypatch.setenv("HOME_ASSISTANT_TOKEN", token)
    done = cli("serve", "home-assistant", "--protocol", "wyoming", "--home-assistant", f"127.0.0.1:{assistant.port}")
    assert done.code == 2 and message in done.err


def test_the_whole_english_grammar(shared):
    recognizer = home.whole_recognizer()
    counts = Counter(mark for name, (mark, _) in home.marks(recognizer).items() if not name.startswith("reworded"))
    assert counts["right"] >= 55 and not counts["wrong"]
    assert [recognizer.graph.grammar.parse(f"unlock the {name}").ok for name in ("front door", "desk lamp")] == [
        True,
        False,
    ]


def test_it_announces_itself_where_it_listens(serve):
    server = serve("--protocol", "wyoming", "--zeroconf", "study")
    with Zeroconf(["127.0.0.1"]) as zeroconf:
        found = zeroconf.get_service_info("_wyoming._tcp.local.", "study._wyoming._tcp.local.", 10_000)
    assert (found.parsed_addresses(), found.port) == (["127.0.0.1"], server.port)


def test_the_add_ons_script_serves(assistant, write):
    options = yaml.safe_load((ROOT / "add-on/config.yaml").read_text())["options"]
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    environment = {
        "OPTIONS": write("options.json", json.dumps(options)),
        "HOST": "127.0.0.1",
        "WFST_ASR_PORT": str(port),
    }
    environment |= {"URL": f"ws://127.0.0.1:{assistant.port}/core/websocket", "SUPERVISOR_TOKEN": TOKEN}
    environment |= {"PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]}
    assistant.names["light.kitchen"] = "Kitchen Light"
    with subprocess.Popen(
        ["sh", ROOT / "add-on/run.sh"], env=os.environ | environment, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            assert any("listening" in line for line in run.stderr)
            assert transcribe(port, read_audio(CLIP, RATE)) == "turn on the Kitchen Light"
        finally:
            run.terminate()


NAMES = [
    "Reading (old) Lamp",
    "Hall - Ceiling",
    "coffee_maker",
    "Lamp ☀️",
    "Two  Spaces",
    "Ann's [big] fan",
    "Up/Down {Light}",
    "Spot 1..3",
    "Lamp <2> | left; top\\",
    "Tom & Jerry",
    "Bedroom 2",
    "Lamp #1",
]


@pytest.mark.parametrize("language", ["en", "pl"])
def test_a_name_goes_back_exactly_as_its_owner_wrote_it(language):
    document = Home(frozenset((name, "light") for name in NAMES)).document(lambda _: True)
    template = {"language": language, "intents": {"On": {"data": [{"sentences": ["turn on {name}"]}]}}}
    grammar = Grammar.build(Source(template_rules(document | template, "home")))
    said = [grammar.match(words.split()) for words in sample_sentences(grammar, 200, 0)]
    assert {one.written for one in said} == {f"turn on {name}" for name in NAMES}
    names = {"name": hassil.TextSlotList.from_strings(NAMES, allow_template=False)}  # as Home Assistant lists them
    for one in said:
        assert (
            hassil.recognize(one.written, hassil.Intents.from_dict(template), names).entities["name"].value
            == (one.slots["name"])
        )


def test_a_name_with_a_number_sign_is_kept(server, assistant):
    assistant.rename("light.odd", "Lamp #1")
    assistant.rename("light.odder", "灯 #2")
    assert server.logged("left out .*'灯 #2'") and "'Lamp #1'" not in server.log


def test_a_trigger_or_a_name_that_cannot_be_used_is_left_out_by_name(server, assistant):
    assert "'(a;b;c;d;e;f;g;h;i)'" in server.log and "'broken (one'" in server.log
    assistant.rename("light.odd", "💡\nerror: \x1b[2J灯")
    assert server.logged(r"left out .*'💡\\nerror: \\x1b\[2J灯'") and "\x1b" not in server.log


def test_only_the_routed_address_is_announced():
    on_a_docker_host = ["127.0.0.1", "172.17.0.1", "192.168.1.20"]
    assert announced_addresses(on_a_docker_host, "192.168.1.20") == ["192.168.1.20"]
    assert announced_addresses(on_a_docker_host, None) == on_a_docker_host[1:]


def test_the_add_ons_folder_is_one_add_on_to_the_supervisor_and_builds(tmp_path):
    """It looks for add-ons as its `store/data.py` does, and builds one with that folder as the context."""
    subprocess.run(["make", "-s", "add-on", f"ADD_ON={tmp_path / 'wfst-asr'}"], cwd=ROOT, check=True)
    (config,) = [path for path in tmp_path.glob("**/config.*") if path.suffix in (".yaml", ".yml", ".json")]
    assert {"name", "version", "slug", "description", "arch"} <= yaml.safe_load(config.read_text()).keys()
    dockerfile = (config.parent / "Dockerfile").read_text()
    assert all((config.parent / source).exists() for source in re.findall(r"^COPY (\S+)", dockerfile, re.MULTILINE))
    assert dockerfile.endswith('CMD ["sh", "/run.sh"]\n')
    command = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, config.parent / "source"]
    subprocess.run(command, env=os.environ | {"WFST_ASR_PRECOMPILE": "0"}, check=True)
    assert "wfst_asr/models/en-us/model.bin" in zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()

"""Against a mock of the commands in Home Assistant's source. `make test-home-assistant` has the real thing."""

import json
import os
import socket
import subprocess
import sys
import threading
from collections import Counter
from contextlib import suppress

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

from wfst_asr.io.audio import read_audio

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
        for connection in self._listening[-1:]:
            connection.send(json.dumps({"id": 1, "type": "event", "event": {"event_type": "entity_registry_updated"}}))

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
            "conversation/sentences/list": {"trigger_sentences": ["where is raj [please]", "broken (one"]},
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
        [ROOT / "add-on/run.sh"], env=os.environ | environment, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            assert any("listening" in line for line in run.stderr)
            assert transcribe(port, read_audio(CLIP, RATE)) == "turn on the Kitchen Light"
        finally:
            run.terminate()

"""Speech through a real Home Assistant's Assist pipeline: `make test-home-assistant HASS=PYTHON`.

That Python has `homeassistant`, and installs what its integrations need. It runs on loopback, with its demo
entities and with no discovery. A light is given a new name after the server has started, and is then turned on by it.
"""

import asyncio
import os
import socket
import subprocess
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

from homeassistant import auth, bootstrap, config_entries, core, loader, setup
from homeassistant.components import demo
from homeassistant.helpers import entity_registry

CLIP, LIGHT = Path(__file__).parents[1] / "examples/synthetic-command.flac", "light.bed_light"
TRIGGER = {"triggers": {"trigger": "conversation", "command": "it's party time"}, "actions": {"event": "party"}}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


async def started(folder: str, port: int) -> core.HomeAssistant:
    """With none of the default integrations, some of which look at the network."""
    hass = core.HomeAssistant(folder)
    loader.async_setup(hass)
    config = {"http": {"server_host": ["127.0.0.1"], "server_port": port}, "automation": [TRIGGER], "demo": {}}
    hass.config_entries = config_entries.ConfigEntries(hass, config)
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    demo.COMPONENTS_WITH_CONFIG_ENTRY_DEMO_PLATFORM[:] = "light", "cover", "lock", "switch", "fan"
    demo.COMPONENTS_WITH_DEMO_PLATFORM.clear()
    for name in "homeassistant", "http", "websocket_api", "config", "automation", "assist_pipeline", "demo":
        assert await setup.async_setup_component(hass, name, config), name
    assert hass.http.server_host == ["127.0.0.1"] and hass.http.server_port == port
    await hass.async_start()
    return hass


async def new_token(hass: core.HomeAssistant) -> str:
    user = await hass.auth.async_create_user("owner", group_ids=["system-admin"])
    kind = {"token_type": "long_lived_access_token", "access_token_expiration": timedelta(hours=1)}
    return hass.auth.async_create_access_token(await hass.auth.async_create_refresh_token(user, None, "test", **kind))


async def say(hass: core.HomeAssistant, speech: bytes) -> list[str]:
    """The text that the pipeline got."""
    from homeassistant.components import assist_pipeline, stt

    async def chunks():
        for at in range(0, len(speech), 2_048):
            yield speech[at : at + 2_048]

    pipeline, events = assist_pipeline.async_get_pipeline(hass), []
    await assist_pipeline.async_update_pipeline(hass, pipeline, stt_engine="stt.wfst_asr", stt_language="en")
    await assist_pipeline.async_pipeline_from_audio_stream(
        hass,
        context=core.Context(),
        event_callback=events.append,
        stt_metadata=stt.SpeechMetadata("en", stt.AudioFormats.WAV, stt.AudioCodecs.PCM, 16, 16_000, 1),
        stt_stream=chunks(),
        end_stage=assist_pipeline.PipelineStage.INTENT,
    )
    return [one.data["stt_output"]["text"] for one in events if one.type == "stt-end"]


async def line_with(server: asyncio.subprocess.Process, words: str, log: list[str]) -> None:
    async with asyncio.timeout(300):
        while line := (await server.stderr.readline()).decode():
            log.append(line)
            if words in line:
                return
    raise SystemExit("".join(log))


async def main(command: str, folder: str, speech: bytes) -> None:
    hass, port, log = await started(folder, own_port := free_port()), free_port(), list[str]()
    options = f"serve home-assistant --protocol wyoming --port {port} --home-assistant http://127.0.0.1:{own_port}"
    environment = os.environ | {"HOME_ASSISTANT_TOKEN": (token := await new_token(hass))}
    server = await asyncio.create_subprocess_exec(command, *options.split(), env=environment, stderr=subprocess.PIPE)
    try:
        await line_with(server, "listening", log)
        flow = await hass.config_entries.flow.async_init("wyoming", context={"source": "user"})
        await hass.config_entries.flow.async_configure(flow["flow_id"], {"host": "127.0.0.1", "port": port})
        await hass.async_block_till_done()
        assert hass.states.get(LIGHT).state == "off"
        entity_registry.async_get(hass).async_update_entity(LIGHT, aliases=["Kitchen Light"])
        await line_with(server, "again", log)
        print("heard:", await say(hass, speech))
        assert hass.states.get(LIGHT).state == "on" and token not in "".join(log)
        print("".join(log) + "the light is on")
    finally:
        server.terminate()
        await server.wait()
        await hass.async_stop()


if __name__ == "__main__":
    pcm = subprocess.check_output(["ffmpeg", "-v", "error", "-i", CLIP, *"-ar 16000 -ac 1 -f s16le -".split()])
    with tempfile.TemporaryDirectory() as configuration:
        asyncio.run(main(sys.argv[1], configuration, pcm))

"""The product on a bare install of any system: compile, save, decode, stream and serve. It needs no test data.

tools/smoke.py [MACHINE] also checks what kind of processor it is on.
"""

import asyncio
import json
import platform
import sys
import tempfile
from pathlib import Path

from websockets.asyncio.client import connect

import wfst_asr as asr
from wfst_asr.io.audio import read_audio
from wfst_asr.server import vosk
from wfst_asr.server.access import Access
from wfst_asr.server.served import DEFAULT, Served
from wfst_asr.server.service import Service

ROOT = Path(__file__).parents[1]
CLIP, SLOTS = ROOT / "examples" / "synthetic-command.flac", {"state": "on", "room": "kitchen"}


async def through_a_server(recognizer: asr.Recognizer, pcm: bytes) -> dict:
    async with (
        vosk.serving(Service(Served({DEFAULT: recognizer}), Access()), 0, 16_000) as address,
        connect(address, proxy=None) as client,
    ):
        await client.send(pcm)
        await client.send('{"eof": 1}')
        return next(reply for reply in [json.loads(text) async for text in client] if "slots" in reply)


def main() -> None:
    assert sys.argv[1:] in ([], [platform.machine()])
    recognizer, samples = asr.Recognizer(ROOT / "grammars" / "home.jsgf"), read_audio(CLIP, 16_000)
    with tempfile.TemporaryDirectory() as folder:
        recognizer.graph.save(path := Path(folder, "home.wfst"))
        saved = asr.Recognizer(path)
        recognizer.graph.save(path)  # while it is open
        result, stream = saved.decode(CLIP), saved.stream()
    assert result.slots == SLOTS and not asr.Recognizer(["open the door"]).decode(CLIP).ok
    assert [heard.slots for heard in stream.feed(samples) + stream.finish()] == [SLOTS]
    assert asyncio.run(through_a_server(saved, (samples * 32767).astype("<i2").tobytes()))["slots"] == SLOTS
    print(platform.system(), platform.machine(), result.text, result.confidence)


main()

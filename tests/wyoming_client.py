"""As Home Assistant speaks to a server."""

import asyncio

import numpy as np
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient


def exchange(port, *messages):
    async def run():
        async with AsyncTcpClient("127.0.0.1", port) as client:
            for message in messages:
                await client.write_event(message.event())
            return await asyncio.wait_for(client.read_event(), 120)

    return asyncio.run(run())


def transcribe(port, samples, rate=16_000, width=2, channels=1, name=None, language="en"):
    audio = (np.repeat(samples, channels) * 2.0 ** (8 * width - 1)).astype(f"<i{width}").tobytes()
    chunks = [AudioChunk(rate, width, channels, audio[start : start + 2_047]) for start in range(0, len(audio), 2_047)]
    return Transcript.from_event(
        exchange(port, Transcribe(name, language), AudioStart(rate, width, channels), *chunks, AudioStop())
    ).text

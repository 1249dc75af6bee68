"""`wfst-asr serve` with en-us, under load. The clients share the server's cores."""

from __future__ import annotations

import asyncio
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

import wfst_asr as asr
from benchmarks.data import BARISTA, RATE, orders
from benchmarks.measure import Figures, resident_megabytes

_SECONDS, _BLOCK = 40, RATE // 10


def load() -> Figures:
    """Clients stream orders in real time: 60, 100 and 400 of them, or STREAMS; clean, or at SNR dB."""
    snr = os.environ.get("SNR")
    speech = (np.concatenate(list(orders(int(snr) if snr else None).values())) * 32767).astype("<i2")

    async def client(address: str, share: float) -> list[float] | None:
        """From the end of each accepted order's last word to its result. None if it is refused."""
        pcm = speech[int(share * (len(speech) - _SECONDS * RATE)) :][: _SECONDS * RATE]
        await asyncio.sleep(4 * share)
        try:
            async with connect(address, proxy=None) as connection:
                start, waits = time.monotonic(), []
                for end in range(_BLOCK, len(pcm), _BLOCK):
                    await asyncio.sleep(start + end / RATE - time.monotonic())
                    await connection.send(pcm[end - _BLOCK : end].tobytes())
                    if words := json.loads(await connection.recv()).get("result"):
                        waits.append(time.monotonic() - start - words[-1]["end"])
                return waits
        except (InvalidStatus, ConnectionClosed):
            return None

    async def run(address: str, count: int) -> list[list[float] | None]:
        return await asyncio.gather(*(client(address, number / count) for number in range(count)))

    figures = {}
    for count in map(int, os.environ.get("STREAMS", "60 100 400").split()):
        before, began = os.times(), time.monotonic()
        with running_server(BARISTA) as (_, address):
            served = [waits for waits in asyncio.run(run(address, count)) if waits is not None]
        waits, used = np.concatenate(served), sum(os.times()[2:4]) - sum(before[2:4])
        figures |= {
            f"{count}: streams admitted": len(served),
            f"{count}: results": len(waits),
            f"{count}: median s": float(np.median(waits)),
            f"{count}: 95th percentile s": float(np.percentile(waits, 95)),
            f"{count}: server's cores": used / (time.monotonic() - began),
        }
    return figures


def hang_ups() -> Figures:
    """The server's memory before and after 1,500 clients that leave in mid-speech, and how soon it stops when busy."""
    pcm = (next(iter(orders().values())) * 32767).astype("<i2").tobytes()

    async def visit(address: str, clients: int) -> None:
        for number in range(clients):
            async with connect(address, proxy=None) as connection:
                await connection.send(pcm[RATE : 2 * RATE])
                await connection.recv()
                if number % 2:
                    connection.transport.abort()

    async def stop_when_busy(address: str) -> float:
        async with connect(address, proxy=None) as connection:
            await connection.send(json.dumps({"config": {"sample_rate": 1_000}}))
            await connection.send(pcm[:130_000])
            await asyncio.sleep(0.2)
            start = time.monotonic()
            server.terminate()
            await asyncio.to_thread(server.wait)
            return time.monotonic() - start

    with running_server(BARISTA) as (server, address):
        before = resident_megabytes(server.pid)
        asyncio.run(visit(address, 1_500))
        after = resident_megabytes(server.pid)
        return {"MB before": before, "MB after": after, "stops in s": asyncio.run(stop_when_busy(address))}


def client_lists() -> Figures:
    """The server's peak while clients send lists of 20,000 names, and how long a list of one waits behind them."""
    lexicon = asr.load_model().lexicon
    words = [word for word in lexicon if word.isalpha() and 3 < len(word) < 9]

    def names(seed: int) -> list[str]:
        return [" ".join(pair) for pair in np.random.default_rng(seed).choice(words, (20_000, 2))]

    async def compiled(address: str, entries: list[str], done: asyncio.Barrier, delay: float = 0) -> float | None:
        """Seconds, or None if it is refused."""
        await asyncio.sleep(delay)
        async with connect(address, proxy=None) as connection:
            start = time.monotonic()
            await connection.send(json.dumps({"config": {"slots": {"coffeeDrink": entries}}}))
            await connection.send(bytes(2))
            seconds = None if "error" in json.loads(await connection.recv()) else time.monotonic() - start
            await done.wait()
            return seconds

    async def run(address: str, lists: list[list[str]]) -> list[float | None]:
        done = asyncio.Barrier(len(lists) + 1)
        return await asyncio.gather(
            compiled(address, ["tea"], done, 1), *(compiled(address, one, done) for one in lists)
        )

    figures = {}
    for name, lists in ("12 equal", [names(0)] * 12), ("24 different", [names(seed) for seed in range(24)]):
        with running_server(BARISTA, "--idle-timeout", "600") as (server, address):
            figures["peak MB at the start"] = _peak_megabytes(server.pid)
            small, *large = asyncio.run(run(address, lists))
            figures |= {f"{name}: peak MB": _peak_megabytes(server.pid), f"{name}: refused": large.count(None)}
            figures |= {f"{name}: s for the first": min(filter(None, large)), f"{name}: s for a list of one": small}
    return figures


def _peak_megabytes(process: int) -> float:
    with open(f"/proc/{process}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


@contextmanager
def running_server(grammar: object, *options: str) -> Iterator[tuple[subprocess.Popen[str], str]]:
    command = [sys.executable, "-m", "wfst_asr", "serve", str(grammar), "--port", "0", "--rate", str(RATE)]
    with subprocess.Popen([*command, *options], stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server, next(line for line in server.stderr if line.startswith("listening")).split()[-1]
        finally:
            server.terminate()


BENCHMARKS = load, hang_ups, client_lists

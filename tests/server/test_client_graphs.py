"""One budget for all clients. `tools/benchmark.py client-lists` measures the memory itself."""

import asyncio
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from vosk_client import ask, client, configure

import wfst_asr as asr
from wfst_asr.rescore import any_words
from wfst_asr.server.changes import Changes
from wfst_asr.server.client_graphs import ClientGraphs
from wfst_asr.server.memory import Budget, Full
from wfst_asr.server.served import ServedGrammar
from wfst_asr.text.language import language_of


@pytest.fixture(scope="module")
def names(home):
    return [word for word in home.model.lexicon if word.isalpha() and len(word) == 8][:4_000]


def test_equal_lists_share_one_graph_for_as_long_as_any_client_has_it(home, names):
    graphs, served = ClientGraphs(budget := Budget(100)), ServedGrammar(home)

    async def run():
        lists = [{"room": names[:2_000]}] * 3 + [{"light": ["torch"], "room": names[:2_000]}]
        return await asyncio.gather(*(graphs.compiled(served, Changes().with_lists(one)) for one in lists))

    compiled = asyncio.run(run())
    assert len({one.recognizer.graph.parts["room"] for one in compiled}) == 1 and len(set(compiled)) == 2
    assert compiled[-1].recognizer.graph.grammar.accepts(["turn", "on", names[0], "torch"]) and budget.used > 1e6
    compiled.clear()
    assert budget.used == 0


def test_a_small_compile_does_not_wait_for_a_large_one(home, names, monkeypatch):
    graphs, served, small_is_done, applied = (
        ClientGraphs(Budget(100)),
        ServedGrammar(home),
        threading.Event(),
        Changes.applied,
    )

    def held_back(changes, *rest):
        assert len(changes.lists["room"]) == 1 or small_is_done.wait(60)
        return applied(changes, *rest)

    async def run():
        large = asyncio.gather(*(graphs.compiled(served, Changes({"room": names[at::3]})) for at in range(3)))
        await asyncio.sleep(0.1)
        await graphs.compiled(served, Changes({"room": ["attic"]}))
        small_is_done.set()
        return await large

    monkeypatch.setattr(Changes, "applied", held_back)
    assert len(asyncio.run(run())) == 3


def test_past_the_budget_lists_drafts_and_files_are_refused_until_a_client_leaves(serve, names):
    server = serve("--client-memory", "3")
    with client(server) as first, client(server) as second:
        configure(first, slots={"room": names[:2_000]})
        assert "partial" in ask(first, bytes(2))
        for message in {"file": 2_000_000}, {"grammar": "\n".join(names[2_000:])}:
            assert "limit of 3 MB" in ask(second, message)["error"]
        assert "--client-memory" in ask(second, {"config": {"slots": {"room": names[2_000:]}}})["error"]
    server.logged("(?s)ending=.*ending=")
    with client(server) as third:
        configure(third, slots={"room": names[2_000:]})
        assert "partial" in ask(third, bytes(2))


def test_a_budget_refuses_before_it_is_overdrawn():
    (budget := Budget(1)).charge(owner := threading.Event(), 900_000)
    with pytest.raises(Full):
        budget.charge(threading.Event(), 200_000)
    del owner
    budget.check(1_000_000)


@pytest.mark.parametrize("uri", ["builtin:grammar/dictation", "builtin:grammar/spelling?length=100"])
def test_a_built_in_type_that_is_past_the_budget_is_refused_before_it_is_built(uri, serve):
    server = serve("--client-memory", "40")
    before = peak_megabytes(server)
    with client(server) as connection:
        assert "limit of 40 MB" in ask(connection, {"config": {"grammar": uri}})["error"]
    assert peak_megabytes(server) - before < 150


def test_dictation_that_clients_pick_is_charged_once(serve):
    with client(server := serve()) as first, client(server) as second:
        configure(first, grammar="builtin:grammar/dictation")
        assert "partial" in ask(first, bytes(2))
        assert "compiled" in ask(second, {"grammar": "public <a> = note <DICTATION>;"})
        assert 365e6 < float(re.search(r"^wfst_asr_client_bytes (.*)", server.get("/metrics")[1], re.M)[1]) < 400e6


def peak_megabytes(server):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) / 1_024


def test_one_languages_rival_words_do_not_hold_up_anothers(home, monkeypatch):
    started, may_finish, compiled = threading.Event(), threading.Event(), any_words._compiled

    def held_back(*arguments):
        started.set()
        assert may_finish.wait(60)
        return compiled(*arguments)

    home.warm_up()
    monkeypatch.setattr(any_words, "_compiled", held_back)
    with ThreadPoolExecutor(1) as pool:
        polish = pool.submit(any_words.any_words, replace(asr.load_model(None, "pl")), language_of("pl"))
        assert started.wait(60) and any_words.any_words(home.model, language_of("en"))
        may_finish.set()
        assert polish.result()

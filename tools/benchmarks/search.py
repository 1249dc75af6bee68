"""The search alone against Kaldi's FasterDecoder: same graph, same scores, same beams."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

import wfst_asr as asr
from benchmarks.data import BARISTA, orders, transcribed
from benchmarks.measure import Figures, timed
from wfst_asr.arrays import Array
from wfst_asr.fst.openfst import to_fst


def search_grammar() -> Figures:
    """Search speed on barista, against Kaldi."""
    return _race(asr.Recognizer(BARISTA, model="en-us-gmm"), orders(every=4).values(), beam=16.0, rounds=5)


def search_dictation() -> Figures:
    """Search speed on the dictation graph, against Kaldi."""
    return _race(
        asr.Recognizer("dictation", model="en-us-gmm"), transcribed("librispeech-dev", every=5)[0], beam=13.0, rounds=1
    )


def search_composed() -> Figures:
    """Search time on barista as pynini composes it, over that on the fast compiler's graph."""
    recognizer = asr.Recognizer(BARISTA)
    cascade, seconds = recognizer.cascade(), np.zeros(2)
    graphs = recognizer.graph, cascade.replace(L=cascade.fst("L")).compile()
    recognizer.warm_up()
    for samples in orders(every=4).values():
        scores = np.concatenate(list(recognizer.model.scorer.scores(samples, recognizer.graph.units)))
        seconds += [timed(asr.Decoder(graph, recognizer.engine.options).advance, scores)[1] for graph in graphs]
    return {"ratio": seconds[1] / seconds[0]}


def _race(recognizer: asr.Recognizer, recordings: Iterable[Array], beam: float, rounds: int) -> Figures:
    import kaldi_decoder
    import kaldifst

    graph, model = recognizer.graph, recognizer.model
    table = graph.network.transducer()
    table.arcs["input"] = np.searchsorted(
        graph.units + 1, table.arcs["input"], "right"
    )  # both sides read the same matrix
    with tempfile.TemporaryDirectory() as folder:
        to_fst(table).write(path := str(Path(folder, "HCLG.fst")))
        fst = kaldifst.StdConstFst(kaldifst.StdVectorFst.read(path))
    kaldi = kaldi_decoder.FasterDecoder(
        fst, kaldi_decoder.FasterDecoderOptions(beam=beam, max_active=7_000, min_active=0)
    )

    def theirs(scores: kaldi_decoder.DecodableCtc) -> list[str]:
        kaldi.decode(scores)
        return [graph.words[label] for label in kaldifst.get_linear_symbol_sequence(kaldi.get_best_path()[1])[2]]

    def ours(scores: Array) -> list[str]:
        decoder = asr.Decoder(graph, asr.SearchOptions(beam, 7_000))
        decoder.advance(scores)
        return decoder.finish().words

    ours(np.zeros((5, len(graph.units)), np.float32))
    same, seconds, frames = [], np.zeros(2), 0
    for samples in recordings:
        scores = np.concatenate(list(model.scorer.scores(samples, graph.units))) * np.float32(
            model.tuning.acoustic_scale
        )
        decodable = kaldi_decoder.DecodableCtc(scores)
        runs = [(timed(ours, scores), timed(theirs, decodable)) for _ in range(rounds)]
        seconds += np.median([[mine[1], peer[1]] for mine, peer in runs], axis=0)
        same.append(runs[0][0][0] == runs[0][1][0])
        frames += len(scores)
    our_rtf, kaldi_rtf = (seconds / frames * 100).tolist()
    return {
        "nodes": table.state_count,
        "utterances": len(same),
        "rtf": our_rtf,
        "kaldi_rtf": kaldi_rtf,
        "ratio": kaldi_rtf / our_rtf,
        "same_paths": float(np.mean(same)),
    }


BENCHMARKS = search_grammar, search_dictation, search_composed

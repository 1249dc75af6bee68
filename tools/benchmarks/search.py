"""The search alone against Kaldi's, without lattices and with them: same graph, same scores, same beams."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pynini

import wfst_asr as asr
from benchmarks import kaldi_peer
from benchmarks.data import BARISTA, RATE, orders, transcribed
from benchmarks.measure import Figures, timed
from wfst_asr.arrays import Array
from wfst_asr.fst.openfst import compose, to_fst
from wfst_asr.fst.table import ArcTable

_LATTICE_BEAM, _MAX_ACTIVE = 6.0, 7_000


def search_grammar() -> Figures:
    """Search speed on barista, against Kaldi. The orders have no transcripts, so en-us's stand in."""
    recordings, neural = list(orders(every=4).values()), asr.Recognizer(BARISTA, sensitivity=1)
    references = [neural.decode(samples, rate=RATE).text for samples in recordings]
    return _race(asr.Recognizer(BARISTA, model="en-us-gmm"), recordings, references, beam=16.0, rounds=5)


def search_dictation() -> Figures:
    """Search speed on the dictation graph, against Kaldi."""
    return _race(
        asr.Recognizer("dictation", model="en-us-gmm"), *transcribed("librispeech-dev", every=5), beam=13.0, rounds=1
    )


def search_composed() -> Figures:
    """Search time on barista as pynini composes it, over that on the fast compiler's graph."""
    recognizer = asr.Recognizer(BARISTA)
    cascade, seconds = recognizer.cascade(), np.zeros(2)
    graphs = recognizer.graph, cascade.replace(L=cascade.fst("L")).compile()
    recognizer.warm_up()
    for samples in orders(every=4).values():
        scores = np.concatenate(list(recognizer.model.scorer.scores(samples, recognizer.graph.units)))
        seconds += [timed(asr.Decoder(graph, recognizer.task.searcher.options).advance, scores)[1] for graph in graphs]
    return {"ratio": seconds[1] / seconds[0]}


def _race(
    recognizer: asr.Recognizer, recordings: Sequence[Array], references: Sequence[str], beam: float, rounds: int
) -> Figures:
    graph, model, options = recognizer.graph, recognizer.model, asr.SearchOptions(beam, _MAX_ACTIVE)
    table, scale = graph.network.transducer(), np.float32(model.tuning.acoustic_scale)
    table.arcs["input"] = np.searchsorted(graph.units + 1, table.arcs["input"], "right")  # both read the same matrix
    scores = [np.concatenate(list(model.scorer.scores(samples, graph.units))) * scale for samples in recordings]
    recognizer.warm_up()
    figures = {"nodes": table.state_count, "utterances": len(scores)} | _best_paths(
        graph, table, scores, options, rounds
    )
    return figures | _lattices(graph, table, scores, references, replace(options, lattice_beam=_LATTICE_BEAM), rounds)


def _best_paths(
    graph: asr.Graph, table: ArcTable, scores: Sequence[Array], options: asr.SearchOptions, rounds: int
) -> Figures:
    """Against FasterDecoder, in this process."""
    import kaldi_decoder
    import kaldifst

    with tempfile.TemporaryDirectory() as folder:
        to_fst(table).write(path := str(Path(folder, "HCLG.fst")))
        fst = kaldifst.StdConstFst(kaldifst.StdVectorFst.read(path))
    kaldi = kaldi_decoder.FasterDecoder(
        fst, kaldi_decoder.FasterDecoderOptions(beam=options.beam, max_active=_MAX_ACTIVE, min_active=0)
    )

    def theirs(scores: kaldi_decoder.DecodableCtc) -> list[str]:
        kaldi.decode(scores)
        return [graph.words[label] for label in kaldifst.get_linear_symbol_sequence(kaldi.get_best_path()[1])[2]]

    def ours(scores: Array) -> list[str]:
        decoder = asr.Decoder(graph, options)
        decoder.advance(scores)
        return decoder.finish().words

    same, seconds = [], np.zeros(2)
    for matrix in scores:
        decodable = kaldi_decoder.DecodableCtc(matrix)
        runs = [(timed(ours, matrix), timed(theirs, decodable)) for _ in range(rounds)]
        seconds += np.median([[mine[1], peer[1]] for mine, peer in runs], axis=0)
        same.append(runs[0][0][0] == runs[0][1][0])
    our_rtf, kaldi_rtf = (seconds / sum(map(len, scores)) * 100).tolist()
    return {"rtf": our_rtf, "kaldi_rtf": kaldi_rtf, "ratio": kaldi_rtf / our_rtf, "same_paths": float(np.mean(same))}


def _lattices(
    graph: asr.Graph,
    table: ArcTable,
    scores: Sequence[Array],
    references: Sequence[str],
    options: asr.SearchOptions,
    rounds: int,
) -> Figures:
    """Against LatticeFasterDecoder, as `latgen-faster-mapped`. Each makes its lattice, and neither determinises it.

    Its time to load the graph and the scores is that of a run which prunes all but the best token.
    """
    import kaldiio

    def ours(matrix: Array) -> asr.Lattice:
        decoder = asr.Decoder(graph, options)
        decoder.advance(matrix)
        return decoder.lattice()

    def latgen(beam: float, more: str = "") -> str:
        settings = f"--beam={beam} --max-active={_MAX_ACTIVE} --min-active=0 --lattice-beam={_LATTICE_BEAM} {more}"
        fixed = "--acoustic-scale=1 --determinize-lattice=false --allow-partial=true"
        return f"latgen-faster-mapped {settings} {fixed} model HCLG.fst ark:scores.ark ark:lattices 2>log"

    label_of = {word.lower(): label for label, word in enumerate(graph.words)}
    truths = [[label_of.get(word, len(graph.words)) for word in text.split()] for text in references]
    with tempfile.TemporaryDirectory() as name:
        folder, frames, arcs = Path(name), sum(map(len, scores)), table.arcs.copy()
        arcs["input"] = np.maximum(2 * arcs["input"] - 1, 0)  # each column is a state, with two transition ids
        to_fst(replace(table, arcs=arcs)).write(str(folder / "HCLG.fst"))
        (folder / "topo").write_text(kaldi_peer.topology([1], len(graph.units)))
        (folder / "truth").write_text(
            "".join(f"{key} {' '.join(map(str, labels))}\n" for key, labels in enumerate(truths))
        )
        kaldiio.save_ark(str(folder / "scores.ark"), {str(key): matrix for key, matrix in enumerate(scores)})
        kaldi_peer.run("gmm-init-mono topo 1 model tree", name)
        runs = [
            (
                sum(timed(ours, one)[1] for one in scores),
                kaldi_peer.run(latgen(options.beam), name) - kaldi_peer.run(latgen(1e-3), name),
            )
            for _ in range(rounds)
        ]
        kaldi_peer.run(latgen(options.beam, "--verbose=6"), name)
        active = [
            int(count) for count in re.findall(r"tokens active on frame \d+ is (\d+)", (folder / "log").read_text())
        ]
        kaldi_peer.run("lattice-oracle ark:lattices ark:truth ark:/dev/null 2>log", name)
        oracle = float(re.findall(r"Overall %WER ([\d.]+)", (folder / "log").read_text())[0])
    our_rtf, kaldi_rtf = (np.median(runs, axis=0) / frames * 100).tolist()
    errors = sum(_fewest_errors(ours(matrix), truth) for matrix, truth in zip(scores, truths, strict=True))
    return {
        "lattice_rtf": our_rtf,
        "kaldi_lattice_rtf": kaldi_rtf,
        "lattice_ratio": kaldi_rtf / our_rtf,
        "active_tokens": sum(_active_tokens(graph, options, matrix) for matrix in scores) / frames,
        "kaldi_active_tokens": float(np.mean(active)),
        "oracle_wer": 100 * errors / sum(map(len, truths)),
        "kaldi_oracle_wer": oracle,
    }


def _active_tokens(graph: asr.Graph, options: asr.SearchOptions, scores: Array) -> int:
    decoder, total = asr.Decoder(graph, options), 0
    for frame in range(len(scores)):
        decoder.advance(scores[frame : frame + 1])
        total += decoder.active
    return total


def _fewest_errors(lattice: asr.Lattice, truth: Sequence[int]) -> float:
    """The edit distance of the lattice's best path."""
    words, at = np.unique(lattice.edges["word"][lattice.edges["word"] > 0]), np.arange(len(truth) + 1)
    (word, state), inner = (axis.ravel() for axis in np.meshgrid(np.r_[0, words], at[:-1])), len(words) * len(at)
    edits = ArcTable.build(
        start=0,
        final=np.where(at == len(truth), 0, np.inf),
        source=np.r_[state, at.repeat(len(words))],
        target=np.r_[state + 1, at.repeat(len(words))],
        input=np.r_[word, np.tile(words, len(at))],
        cost=np.r_[word != np.array(truth)[state], np.ones(inner)],
    )
    paths = pynini.arcmap(lattice.to_fst(), map_type="rmweight").set_output_symbols(None)
    return float(pynini.shortestdistance(whole := compose(paths, to_fst(edits)), reverse=True)[whole.start()])


BENCHMARKS = search_grammar, search_dictation, search_composed

"""PocketSphinx, set up as well as it can be."""

from __future__ import annotations

import numpy as np
import pocketsphinx
import pynini

from wfst_asr.arrays import Array
from wfst_asr.fst.openfst import to_fst, to_table
from wfst_asr.grammar.grammar import Grammar


def bare_decoder() -> pocketsphinx.Decoder:
    return pocketsphinx.Decoder(lm=None, bestpath=False, loglevel="FATAL")


def grammar_decoder(grammar: Grammar, decoder: pocketsphinx.Decoder | None = None) -> pocketsphinx.Decoder:
    """On the minimal FSG, since it is far slower on the JSGF file itself."""
    table = to_table(pynini.arcmap(to_fst(grammar.acceptor()), map_type="rmweight").minimize())
    end = table.state_count
    arcs = [
        (source, target, 1.0, grammar.words[word])
        for source, (word, _, _, target) in zip(table.sources.tolist(), table.arcs.tolist(), strict=True)
    ]
    exits = [(state, end, 1.0) for state in np.flatnonzero(np.isfinite(table.final)).tolist()]
    decoder = decoder or bare_decoder()
    decoder.add_fsg("grammar", decoder.create_fsg("grammar", table.start, end, arcs + exits))
    decoder.activate_search("grammar")
    return decoder


def dictation_decoder() -> pocketsphinx.Decoder:
    return pocketsphinx.Decoder(loglevel="FATAL")


def transcribe(decoder: pocketsphinx.Decoder, samples: Array) -> str:
    decoder.start_utt()
    decoder.process_raw((samples * 32767).astype("<i2").tobytes(), full_utt=True)
    decoder.end_utt()
    return str(decoder.hyp().hypstr) if decoder.hyp() else ""

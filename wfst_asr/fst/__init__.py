"""Transducers as arrays, and the bridge to pynini, which only `openfst` imports."""

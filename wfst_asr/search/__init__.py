"""The first pass: segments of audio, their search, and where a live one ends."""

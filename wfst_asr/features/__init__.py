"""Front ends: samples in, one vector every 10 ms out."""

FRAME_RATE = 100

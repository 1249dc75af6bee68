"""Noise, rooms, microphones and telephones, to train and to calibrate with."""

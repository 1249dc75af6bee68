"""Scorers: audio in, a log score for each unit in each frame out."""

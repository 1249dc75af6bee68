"""Hypotheses, and the rescorers that add to them."""

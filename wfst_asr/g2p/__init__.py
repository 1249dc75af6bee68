"""Guessing pronunciations with a joint n-gram model of letters and phones."""

"""Home Assistant's own sentences, with the names of one home."""

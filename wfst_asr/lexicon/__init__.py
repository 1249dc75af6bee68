"""L: how words are pronounced."""

"""Training, adapting and aligning, all through the one compiler and decoder."""

"""G from n-grams: reading, training, pruning and mixing back-off language models."""

"""G from rules: every format parses to one rule tree, and one builder turns that into a `Grammar`."""

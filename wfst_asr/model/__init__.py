"""`Model`, its file, and the built-in ones."""

"""`Model`, its file, and the built-in ones with their tunings."""

"""`Recognizer` and `Stream`, and getting from a user's files to a graph."""

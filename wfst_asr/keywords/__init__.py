"""Finding words and phrases in recordings, whether or not dictation knows them."""

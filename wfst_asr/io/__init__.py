"""Audio, text files, the stored container, tables and transcripts."""

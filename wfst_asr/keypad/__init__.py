"""A telephone's keys: hearing their tones, and matching them against grammars."""

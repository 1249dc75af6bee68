"""Comparing a recognised command with what else the speaker could have said."""

"""Streams and their endpoints."""

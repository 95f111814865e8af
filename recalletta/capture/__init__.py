"""Noticing transcripts and reading them into the store."""

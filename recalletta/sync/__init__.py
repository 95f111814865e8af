"""Uploading to a recalletta service."""

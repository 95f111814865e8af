"""Keeping this store and a recalletta service alike."""

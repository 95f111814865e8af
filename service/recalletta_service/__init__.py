"""The remote store that recalletta uploads to."""

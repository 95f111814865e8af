"""The local database, which is the truth: everything else is derived from it."""

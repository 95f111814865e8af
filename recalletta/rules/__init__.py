"""The user's rules: how they are learned, checked and cleaned up, and the files that hold some."""

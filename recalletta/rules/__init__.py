"""The user's rules: learning them, keeping them in order, and the files that hold some."""

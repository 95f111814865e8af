"""`recalletta-hook`."""

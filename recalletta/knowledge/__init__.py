"""What the user has taught: rules, the knowledge base, and their upkeep."""

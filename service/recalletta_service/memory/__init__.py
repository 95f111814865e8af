"""The memory API: what assistants save, the facts drawn from it, and finding both again."""

"""The memory API for assistants: saved documents, the facts extracted from them, and search."""

"""The knowledge base: Markdown entries by path, for one project or for all."""

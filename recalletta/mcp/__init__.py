"""The Model Context Protocol server, which gives agents their tools."""

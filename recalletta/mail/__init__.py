"""Messages between live sessions."""

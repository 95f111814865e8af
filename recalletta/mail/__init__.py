"""Mail: messages between live sessions."""

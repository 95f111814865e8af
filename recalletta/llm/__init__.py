"""The client for language model providers."""

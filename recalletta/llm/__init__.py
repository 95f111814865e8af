"""Calling a language model provider."""

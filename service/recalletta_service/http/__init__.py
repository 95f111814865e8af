"""Serving HTTP: connections, authentication, limits and routes."""

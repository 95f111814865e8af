"""Maintenance of memory: tasks for a model, and the cleanup that needs no model."""

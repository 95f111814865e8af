"""Keeping memory in order: tasks for a model, and the upkeep that needs none."""

"""Finds and compares rules in what people type, without a model. All functions are pure."""

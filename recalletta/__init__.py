"""One memory for every AI coding agent. Every module here is internal."""

__version__ = "0.1.0"

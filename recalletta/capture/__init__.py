"""Capture: finds agents' transcripts, notices when they change, and reads them into the store."""

"""Works out what past sessions did: their digests, edits and commits, and who wrote a line."""

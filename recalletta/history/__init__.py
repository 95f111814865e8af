"""What past sessions did: digests, commits, blame and `why`."""

"""The daemon's background threads, one for each job."""

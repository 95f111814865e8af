"""The sync API: applying uploaded changes, and serving the feed."""

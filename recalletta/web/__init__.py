"""The dashboard: a local page, and the routes behind it."""

"""The SQLite engine: one file, for one service process."""

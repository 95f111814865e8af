"""The local SQLite database and all SQL for it. The index and everything else is derived from this.

Start at `database.py`. `migrations/0009_baseline.sql` describes the tables.
"""

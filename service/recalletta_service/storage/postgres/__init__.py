"""The PostgreSQL engine, for any number of service processes. It needs the `postgres` extra."""

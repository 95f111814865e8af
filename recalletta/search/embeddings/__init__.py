"""Search by meaning, which is optional. Only `model` and `similarity` need the extra."""

FILE = "vectors.db"

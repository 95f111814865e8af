"""Recovery of a damaged store: a backup of the user's choices, and salvage of the readable rows."""

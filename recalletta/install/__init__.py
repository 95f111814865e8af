"""Setting up agents and the system, and checking on them."""

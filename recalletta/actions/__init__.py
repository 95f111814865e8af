"""Jobs that commands, the dashboard and the daemon share."""

"""What each hook event does, in the daemon or, when there is none, in the hook's own process."""

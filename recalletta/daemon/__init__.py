"""The daemon: the one background process, which answers hooks and runs the workers."""

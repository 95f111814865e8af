"""Turning rows into changes to sync or export, and applying changes from other machines."""

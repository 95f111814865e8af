"""The store's side of sync and export: rows turned into changes, and remote changes applied to
rows.
"""

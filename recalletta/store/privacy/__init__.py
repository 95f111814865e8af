"""The privacy policy: what is captured, and who may see it."""

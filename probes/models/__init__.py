"""The model interface, the probe and its heads, and checkpoint files. See docs/models.md."""

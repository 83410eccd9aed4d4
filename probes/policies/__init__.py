"""Whatever turns observations into action chunks."""

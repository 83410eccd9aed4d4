"""The demo store and the training samples cut from it."""

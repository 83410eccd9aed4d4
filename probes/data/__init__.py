"""The demo store, the readers of other people's data sets, and training samples."""

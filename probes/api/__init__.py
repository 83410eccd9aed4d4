"""The Python names that are more than a command's call: for notebooks and training loops."""

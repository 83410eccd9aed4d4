"""Files, journals, child processes and the machine."""

"""Run folders, other tools' results and their summaries. None needs torch or a simulator."""

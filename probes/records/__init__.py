"""Run folders and their summaries. Nothing here needs torch or a simulator."""

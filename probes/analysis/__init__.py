"""Findings from outcome tables and published scores. Each is the JSON that its command prints."""

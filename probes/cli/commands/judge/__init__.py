"""Audit the models that grade episodes."""

"""The audit: one module for each diagnostic, and the plan and scorecard that run over them."""

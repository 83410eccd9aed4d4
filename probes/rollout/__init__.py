"""The one rollout engine: plan, scheduler and worker pool."""

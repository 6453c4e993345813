"""Batches: many tasks, each in a worktree of its own, in this process or on Temporal's workers."""

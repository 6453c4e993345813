"""Delegation. Nothing is imported here, so that listing subagents and their runs needs no model library."""

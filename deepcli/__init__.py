"""A coding agent whose every change can be undone."""

__version__ = "0.1.0"

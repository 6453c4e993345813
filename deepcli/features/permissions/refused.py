"""A refusal, told apart from a tool's own failure."""

from pydantic_ai import ToolFailed


class Refused(ToolFailed):
    """The call never ran."""

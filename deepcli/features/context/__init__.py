"""Keeps a long conversation within the model's window."""

from deepcli.features.context.archive import HistorySearch
from deepcli.features.context.manager import ContextManager
from deepcli.features.context.processor import create_summarization_processor
from deepcli.features.context.window import Window

__all__ = ["ContextManager", "HistorySearch", "Window", "create_summarization_processor"]

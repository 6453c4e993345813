"""Runs that survive a crash, and never pay twice. They need nothing but the conversation log, and fit into Flyte."""

from lazy_loader import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)  # the names are in __init__.pyi

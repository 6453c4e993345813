"""What runs, what asks and what is refused. Names load on first use, so that reading rules needs no pydantic-ai."""

from lazy_loader import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)

"""What runs, what asks and what is refused. Names load on first use, so that reading rules needs no pydantic-ai."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

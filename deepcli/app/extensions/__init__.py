"""What the user has added: skills, commands, styles, subagents, hooks and MCP servers.

Names load on first use, because the trust check reads this package before the first prompt.
"""

from lazy_loader import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)

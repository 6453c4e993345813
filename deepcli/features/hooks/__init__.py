"""Hooks: the user's own commands and functions, run at the points of a conversation that Claude Code defines."""

from deepcli.features.hooks.capability import Hooks
from deepcli.features.hooks.middleware import AgentMiddleware
from deepcli.features.hooks.runner import HookRunner, advice_on, announce, before_asking
from deepcli.features.hooks.types import Hook, HookEvent, HookInput, HookResult

__all__ = [
    "AgentMiddleware",
    "Hook",
    "HookEvent",
    "HookInput",
    "HookResult",
    "HookRunner",
    "Hooks",
    "advice_on",
    "announce",
    "before_asking",
]

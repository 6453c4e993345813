"""The ledger, limits, memory and guards of a session, from its config."""

from decimal import Decimal
from typing import TYPE_CHECKING, Any

from deepcli.app.config import Config
from deepcli.app.models import is_local, model_name, window_of
from deepcli.events import ContextUsed
from deepcli.features.context import Window
from deepcli.features.memory import Memory
from deepcli.features.tokens import measure
from deepcli.ledger import Budget, Ledger
from deepcli.log import Conversation
from deepcli.paths import config_dir, data_dir

if TYPE_CHECKING:
    from deepcli.app.session import Session


def build_ledger(config: Config, conversation: Conversation, *, interactive: bool) -> Ledger:
    """With a user, the budget is the whole conversation's. With none it is this run's, so `--continue` goes on."""
    ledger = Ledger(conversation, config.prices, free=lambda model: is_local(model, config))
    if config.max_budget_usd is not None:
        ledger.budget = Budget.of(config.max_budget_usd, spent=ledger.total().dollars if interactive else Decimal(0))
    return ledger


def build_memory(config: Config) -> Memory:
    return Memory(str(config.root / ".deep" / "memory"), config_dir() / "memory")


def window_size(config: Config) -> int | None:
    return config.context_window or window_of(model_name(config), config)


def context_used(session: "Session") -> ContextUsed:
    """How full the next request would be."""
    window = session.deps.own.get(Window)
    size = window.size_for(session.model, window_size(session.config))
    return ContextUsed(measure(session.messages, window.parameters), size)


def long_options(config: Config) -> dict[str, Any]:
    return {
        "max_turns": config.max_turns,
        "context_manager_max_tokens": window_size(config),
        "eviction_dir": str(data_dir("spill")),
        "verify": True if config.verify is None else config.verify,
        "capabilities": [build_memory(config)],
    }

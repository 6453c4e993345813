"""The ledger, limits, memory and guards of a session, from its config."""

from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Never

from pydantic_ai import ModelRequest, RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models import ModelRequestContext, ModelRequestParameters

from deepcli.app.config import Config
from deepcli.app.models import is_local, model_name, window_of
from deepcli.deps import DeepAgentDeps, Slots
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


async def request_parameters(session: "Session") -> ModelRequestParameters | None:
    """The instructions and tools of the next request. Before the first, they come from a run that sends nothing."""
    window = session.deps.own.get(Window)
    if window.parameters is None and not session.running:
        scratch = replace(session.deps, conversation=None, listeners=[], shared=session.deps.shared.copy(), own=Slots())
        with suppress(_NotSent):
            history = [ModelRequest.user_text_prompt("")]
            await session.agent.run(message_history=history, deps=scratch, capabilities=[_SendNothing()])
        window.parameters = scratch.own.get(Window).parameters
    return window.parameters


class _NotSent(Exception):
    pass


class _SendNothing(AbstractCapability[DeepAgentDeps]):
    async def before_model_request(self, ctx: RunContext[DeepAgentDeps], request_context: ModelRequestContext) -> Never:
        raise _NotSent


def limit_options(config: Config) -> dict[str, Any]:
    return {
        "max_turns": config.max_turns,
        "context_manager_max_tokens": window_size(config),
        "eviction_dir": str(data_dir("spill")),
        "verify": True if config.verify is None else config.verify,
        "capabilities": [build_memory(config)],
    }

"""A tool's failure is a result that the model can act on, never the end of the run."""

from dataclasses import dataclass
from typing import Any

from pydantic_ai import (
    ApprovalRequired,
    CallDeferred,
    ModelRetry,
    RunContext,
    ToolCallPart,
    ToolDefinition,
    ToolFailed,
    UsageLimitExceeded,
)
from pydantic_ai.capabilities import AbstractCapability, WrapToolExecuteHandler
from pydantic_ai.exceptions import SkipToolExecution, ToolFailedError, ToolRetryError

from deepcli.deps import DeepAgentDeps
from deepcli.errors import DeepError
from deepcli.text import encodable

_LIMITS = (DeepError, UsageLimitExceeded)
_SIGNALS = (ModelRetry, ToolRetryError, ApprovalRequired, CallDeferred, SkipToolExecution)


@dataclass
class ToolErrors(AbstractCapability[DeepAgentDeps]):
    """Turns an exception into a failed result. A limit, or a log that cannot be written, still ends the run."""

    async def wrap_tool_execute(
        self,
        ctx: RunContext[DeepAgentDeps],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        try:
            result = await handler(args)
        except (*_LIMITS, *_SIGNALS):
            raise
        except Exception as error:
            raise ToolFailed(encodable(_message_of(error))) from error
        return encodable(result) if isinstance(result, str) else result


def _message_of(error: Exception) -> str:
    if isinstance(error, ToolFailedError):
        return str(error.tool_failed.content)
    return error.message if isinstance(error, ToolFailed) else f"{type(error).__name__}: {error}"

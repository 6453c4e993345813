"""Keeps a large tool result out of the context: it goes to a file, and the model gets its ends and the path."""

import hashlib
import re
from dataclasses import dataclass, replace
from typing import Any, cast

from pydantic_ai import RunContext, ToolDefinition, ToolReturn
from pydantic_ai.capabilities import AbstractCapability, ValidatedToolArgs, WrapToolExecuteHandler
from pydantic_ai.exceptions import ToolFailed, ToolFailedError
from pydantic_ai.messages import ToolCallPart, ToolReturnPart

from deepcli.deps import DeepAgentDeps
from deepcli.features.context import Window
from deepcli.features.permissions import Policy
from deepcli.features.tokens import chars_within, text_of, text_tokens
from deepcli.text import shorten

_PREVIEW_TOKENS = 1_000
_LONG_LINE = re.compile(r"^.{1001,}$", re.MULTILINE)


@dataclass
class Spill(AbstractCapability[DeepAgentDeps]):
    """Puts a large tool result in a file, and gives the model its start, its end and the path."""

    token_limit: int = 20_000
    """The largest result that is sent whole. In a small window it is a quarter of the window."""
    directory: str = "/.deep/spill"
    """In the backend. Each stored conversation has a folder of its own there."""

    async def before_run(self, ctx: RunContext[DeepAgentDeps]) -> None:
        if policy := ctx.deps.shared.find(Policy):
            policy.add_readable(ctx.deps.backend.resolve(self._folder(ctx.deps)))

    async def wrap_tool_execute(
        self,
        ctx: RunContext[DeepAgentDeps],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: ValidatedToolArgs,
        handler: WrapToolExecuteHandler,
    ) -> Any:
        if call.tool_kind:  # pydantic-ai reads these results back
            return await handler(args)
        try:
            result = await handler(args)
        except (ToolFailed, ToolFailedError) as failure:
            if smaller := self._smaller(ctx.deps, call, str(failure)):
                raise ToolFailed(smaller) from failure
            raise
        wrapped = cast("ToolReturn[Any]", result if isinstance(result, ToolReturn) else ToolReturn(result))
        part = ToolReturnPart(call.tool_name, wrapped.return_value, call.tool_call_id)
        if smaller := self._smaller(ctx.deps, call, text_of(part)):
            value = [smaller, *part.files] if part.files else smaller
            return replace(wrapped, return_value=value) if wrapped is result else value
        return cast(Any, result)

    def _smaller(self, deps: DeepAgentDeps, call: ToolCallPart, text: str) -> str | None:
        """What to send in place of `text`, if that is too large."""
        limit = min(self.token_limit, deps.own.get(Window).size // 4)
        if text_tokens(text) <= limit:
            return None
        if call.tool_name == "read_file":  # the text is in a file already
            page = text[: chars_within(text, limit - 40)]
            page = page.rpartition("\n")[0] or page
            return f"{page}\n[No more fits at once. Go on from the next line with read_file's offset and limit.]"
        preview = shorten(text, chars_within(text, min(_PREVIEW_TOKENS, limit // 2)))
        try:
            saved = self._save(deps, text)
        except OSError as error:
            return f"{preview}\n\n[Too large to show, and it could not be saved: {error}. Ask for less.]"
        return f"{preview}\n\n[Too large to show. Page it with read_file (offset, limit) or grep it. {saved}]"

    def _save(self, deps: DeepAgentDeps, text: str) -> str:
        data = text.encode(errors="replace")
        stem = f"{self._folder(deps)}/{hashlib.sha256(data).hexdigest()[:12]}"
        saved, lines = deps.backend.write(f"{stem}.txt", data).path, text.count("\n") + 1
        if not _LONG_LINE.search(text):
            return f"All {lines} lines are in {saved} "
        wrapped = _LONG_LINE.sub(lambda line: "\n".join(re.findall(r".{1,500}(?<=[\s,])|.{1,500}", line[0])), text)
        pageable = deps.backend.write(f"{stem}.wrapped.txt", wrapped.encode(errors="replace")).path
        return f"With long lines wrapped, it is in {pageable} and as it was, in {saved} "

    def _folder(self, deps: DeepAgentDeps) -> str:
        return f"{self.directory}/{deps.conversation.id}" if deps.conversation else self.directory

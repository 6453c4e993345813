"""One conversation with the agent. Prompts, steering and answers go in, and events come out.

The terminal, `deep run`, editors and batches all drive this class, and differ only in how they draw.
"""

import asyncio
import secrets
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic_ai import Agent, AgentRun, ModelMessage, ModelRequest, TextContent, UserPromptPart
from pydantic_ai.models import Model

from deepcli import events
from deepcli.app.assembly import build_agent
from deepcli.app.attachments import with_attachments
from deepcli.app.commands import all_commands, find_command
from deepcli.app.commands.registry import Outcome
from deepcli.app.config import Config
from deepcli.app.extensions import Extensions
from deepcli.app.limits import build_ledger, limit_options
from deepcli.app.models import model_name, resolve_model
from deepcli.app.outcome import Tally, explain
from deepcli.app.safety import build_backend, build_policy
from deepcli.app.undo import build_checkpoints
from deepcli.backends.shell import LocalShell
from deepcli.deps import DeepAgentDeps, Slots
from deepcli.errors import DeepError, UsageError
from deepcli.features.listening import listening
from deepcli.features.subagents.desk import Desk
from deepcli.features.todos import stored_todos
from deepcli.history import Transcript
from deepcli.ledger import Ledger
from deepcli.log import Conversation, Log
from deepcli.questions import User
from deepcli.text import shorten


class Session:
    """One conversation with all that the command has: config, sandbox, rules, undo and extensions.

    Use it in `async with`. `model` is the config's model, for many sessions that share one connection to it, and
    `options` are more keywords for `create_deep_agent`.
    """

    conversation: Conversation

    def __init__(
        self,
        config: Config,
        on_event: events.Listener,
        *,
        user: User | None = None,
        resume: str | Conversation | None = None,
        output_schema: dict[str, Any] | None = None,
        log: Log | None = None,
        model: Model | None = None,
        undo: bool = True,
        **options: Any,
    ) -> None:
        self._structured = output_schema is not None
        self._options = [options]
        if self._structured:
            from deepcli.app.schema import schema_options

            self._options.append(schema_options(output_schema))
        self._turn: asyncio.Task[Any] | None = None
        self._steering: list[str] = []
        self._notes: list[str] = []
        self._closing = AsyncExitStack()
        for warning in config.warnings:
            on_event(events.Notice(warning, "warning"))
        self.config = config
        self.policy = build_policy(config)
        self.deps = DeepAgentDeps(build_backend(config, self.policy), user=user, listeners=[on_event, self._store_diff])
        self.deps.shared.put(self.policy)
        if undo:
            self.deps.shared.put(checkpoints := build_checkpoints(config))
            self._closing.callback(checkpoints.close)
            self._options.insert(
                0, {"include_checkpoints": True, "checkpoint_store": checkpoints.store, "max_checkpoints": None}
            )
        self.extensions = Extensions(config, self.deps.emit, wait_for_mcp=user is None)
        self.commands = all_commands(self.extensions.commands)
        self._configure(config, model)
        if not isinstance(resume, Conversation):
            log = log or Log.of_user()
            resume = log.open(resume) if resume else log.start(config.root)
        self._load(resume)

    async def __aenter__(self) -> Self:
        async with self._closing as stack:
            if shell := self.deps.backend.shell:
                stack.push_async_callback(shell.close)
            await stack.enter_async_context(self.extensions)
            self.extensions.begin(self.deps, "resume" if self.conversation.head else "startup")
            self._closing = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        if turn := self._turn:
            turn.cancel()
            await asyncio.wait([turn])
        await self._closing.aclose()

    @property
    def running(self) -> bool:
        return self._turn is not None

    @property
    def messages(self) -> list[ModelMessage]:
        return self._transcript.messages

    async def send(self, prompt: str, files: Sequence[Path | str] = ()) -> events.Result:
        """Run one turn. However it ends, what was done is stored, and the result says what happened."""
        if self.running:
            raise UsageError("A turn is running. Steer it, or wait for its end.")
        tally = Tally(self.deps, self.conversation.id)
        self.deps.emit(events.TurnStarted(prompt))
        self._turn = asyncio.create_task(self._run(prompt, files, tally.result))
        try:
            with listening(self.deps, tally):
                tally.finished(await self._turn, structured=self._structured)
        except asyncio.CancelledError:
            if (caller := asyncio.current_task()) and caller.cancelling():
                raise
            tally.failed("Interrupted.", 130)
        except Exception as error:
            failure = explain(error, self.model_name)
            tally.failed(str(failure), failure.exit_code)
        finally:
            self._turn = None
        result = tally.close()
        with suppress(DeepError):  # on a full disk, the turn's own error has said so
            self.conversation.append("ended", result.to_json())
            while self._notes:
                self.note(self._notes.pop(0))
        self.deps.emit(result)
        return result

    def steer(self, text: str) -> bool:
        """Give the running turn `text` at its next step. False if no turn runs."""
        if self.running:
            self._steering.append(text)
            Desk.of(self.deps).wake(lambda: bool(self._steering))  # it may be waiting for a subagent
        return self.running

    def take_unsent(self) -> list[str]:
        """The steering that came too late for the turn."""
        unsent, self._steering = self._steering, []
        return unsent

    def cancel(self) -> bool:
        """Stop the running turn, if there is one."""
        return self._turn is not None and self._turn.cancel()

    def note(self, text: str) -> None:
        """Tell the model something with its next request."""
        if self.running:
            self._notes.append(text)
        else:
            self.replace_history([*self.messages, ModelRequest([UserPromptPart([TextContent(text)])])])

    async def command(self, line: str) -> Outcome:
        command, arguments = find_command(line, self.commands)
        return await command.run(self, arguments)

    async def run_shell(self, command: str) -> str:
        """The user's own `!command`, with their whole environment. The model sees its output."""
        call, emit = secrets.token_hex(4), self.deps.emit
        emit(events.ToolStarted(call, "execute", command, {"command": command}))
        output, ok = "Interrupted", False
        try:
            done = await self._own_shell.run(
                command, timeout=None, confinement="none", on_output=lambda text: emit(events.ToolOutput(call, text))
            )
            ok = done.exit_code == 0
            output = done.output if ok else f"{done.output}\n[exit code {done.exit_code}]"
        finally:
            emit(events.ToolEnded(call, "execute", output, ok))
        self.note(f"I ran `{command}` myself. Its output:\n{shorten(output, 20_000)}")
        return output

    def set_mode(self, mode: events.Mode) -> None:
        self.policy.mode = mode
        self.deps.emit(events.ModeChanged(mode))

    async def reconfigure(self, **changes: Any) -> None:
        """Go on with other settings, such as another `model`. If they are wrong, nothing changes."""
        config = replace(self.config, **changes)
        ledger = build_ledger(config, self.conversation, interactive=self.deps.user is not None)
        self._configure(config)
        self.deps.ledger.prices = ledger.prices

    def switch(self, conversation: Conversation, source: str = "resume") -> None:
        """Go on from the head of `conversation`: another one, or this one after a rewind."""
        is_other = conversation.id != self.conversation.id
        self._load(conversation, None if is_other else self.deps.ledger)
        if is_other:
            self.extensions.begin(self.deps, source)
        self.deps.emit(events.TodosChanged(list(self.deps.todos)))
        self.deps.emit(events.Spent(self.deps.ledger.total().microcents))

    def replace_history(self, messages: Sequence[ModelMessage]) -> None:
        self._transcript.sync(messages)

    @cached_property
    def _own_shell(self) -> LocalShell:
        shell = LocalShell(self.config.cwd, whole_environment=True)
        self._closing.push_async_callback(shell.close)
        return shell

    async def _run(self, prompt: str, files: Sequence[Path | str], result: events.Result) -> Any:
        contents = with_attachments(self.deps, prompt, files)
        first = contents if len(contents) > 1 else prompt
        async with self.agent.iter(first, deps=self.deps, message_history=self.messages) as run:
            async for node in run:
                result.num_turns += Agent.is_call_tools_node(node)
                if Agent.is_model_request_node(node):
                    await self._deliver_to(run)
        return run.result and run.result.output

    async def _deliver_to(self, run: AgentRun[DeepAgentDeps, Any]) -> None:
        """What came since the last request joins the next."""
        while self._notes:
            run.enqueue(TextContent(self._notes.pop(0)))
        while self._steering:
            text = self._steering[0]  # it stays there while a hook runs, in case the turn is interrupted
            if await self.extensions.hooks.admits(self.deps, text):
                run.enqueue(*with_attachments(self.deps, text))
                self.deps.emit(events.Steered(text))
            del self._steering[:1]

    def _store_diff(self, event: events.Event) -> None:
        """So that a resumed conversation can show it again."""
        if isinstance(event, events.FileEdited):
            self.conversation.append("edited", event.to_json())

    def _configure(self, config: Config, model: Model | None = None) -> None:
        name = model_name(config)
        model = model or resolve_model(name, config)
        features = self.extensions.options(config), limit_options(config)
        self.agent = build_agent(config, model, *features, *self._options, has_user=self.deps.user is not None)
        self.config, self.model, self.model_name = config, model, name

    def _load(self, conversation: Conversation, ledger: Ledger | None = None) -> None:
        deps = self.deps
        self.conversation = deps.conversation = conversation
        deps.ledger = ledger or build_ledger(self.config, conversation, interactive=deps.user is not None)
        deps.todos[:] = stored_todos(conversation)
        self._transcript = Transcript(conversation)
        deps.own = Slots()
        deps.own.put(self._transcript)

"""The editor's side of one session: where its events go, and who answers its questions."""

import asyncio
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

from acp import Client, RequestError, schema

from deepcli.app.export import fenced
from deepcli.events import Event
from deepcli.questions import Approval, Decision, PlanDecision
from deepcli.text import plain, spelled_out
from deepcli.ui.acp.updates import KINDS, Translator, call_id, markdown, verbatim

Options = dict[str, tuple[str, schema.PermissionOptionKind]]


class Editor:
    """Implements `questions.User`. Updates are queued, so that the agent never waits on the editor to draw."""

    def __init__(self, client: Client, cwd: Path) -> None:
        self.session_id = ""
        self.knows_session = asyncio.Event()
        self._client = client
        self._translator = Translator(cwd)
        self._outbox: asyncio.Queue[Any] = asyncio.Queue()
        self._one_question = asyncio.Lock()

    def show(self, event: Event) -> None:
        for update in self._translator.updates(event):
            self.send(update)

    def send(self, update: Any) -> None:
        self._outbox.put_nowait(update)

    async def deliver(self) -> None:
        """Send what is queued, until cancelled."""
        await self.knows_session.wait()
        while True:
            update = await self._outbox.get()
            try:
                with suppress(ConnectionError):
                    await self._client.session_update(session_id=self.session_id, update=update)
            finally:
                self._outbox.task_done()

    async def flush(self) -> None:
        await self._outbox.join()

    async def approve(self, approval: Approval) -> Decision:
        subject = spelled_out(approval.subject)
        content = [verbatim(subject), markdown(approval.reason)]
        if approval.diff:
            content.append(verbatim(spelled_out(approval.diff), "diff"))
        call = schema.ToolCallUpdate(
            tool_call_id=call_id(approval.agent, approval.call_id),
            title=f"{approval.tool} {subject}",
            kind=KINDS.get(approval.tool, "other"),
            content=[*content],
            raw_input=approval.args,
        )
        options: Options = {"allow": ("Allow", "allow_once")}
        if approval.always:
            options["always"] = (spelled_out(f"Always allow {', '.join(approval.always)}"), "allow_always")
        options["refuse"] = ("Refuse", "reject_once")
        answer = await self._ask(call, options)
        return Decision(allow=answer in ("allow", "always"), always=answer == "always")

    async def review_plan(self, plan: str) -> PlanDecision:
        options: Options = {"approve": ("Go ahead", "allow_once"), "refuse": ("Keep planning", "reject_once")}
        answer = await self._ask_aside("Go ahead with this plan?", plan, options)
        return PlanDecision(answer == "approve", plan)

    async def choose(self, question: str, options: list[str], *, free_text: bool = False) -> str | None:
        offered: Options = {str(index): (plain(option), "allow_once") for index, option in enumerate(options)}
        offered["skip"] = ("Skip", "reject_once")
        answer = await self._ask_aside(plain(question).partition("\n")[0], fenced(question), offered)
        return None if answer in (None, "skip") else options[int(answer)]

    async def _ask_aside(self, title: str, text: str, options: Options) -> str | None:
        """The protocol asks only about tool calls, so a question of another kind gets a call of its own."""
        id = f"question-{secrets.token_hex(6)}"
        self.send(schema.ToolCallStart(session_update="tool_call", tool_call_id=id, title=title, status="pending"))
        try:
            return await self._ask(
                schema.ToolCallUpdate(tool_call_id=id, title=title, content=[markdown(text)]), options
            )
        finally:
            self.send(schema.ToolCallProgress(session_update="tool_call_update", tool_call_id=id, status="completed"))

    async def _ask(self, call: schema.ToolCallUpdate, options: Options) -> str | None:
        """The option that was picked. An editor that cannot ask has picked none."""
        offered = [schema.PermissionOption(option_id=id, name=name, kind=kind) for id, (name, kind) in options.items()]
        async with self._one_question:
            await self.flush()
            try:
                reply = await self._client.request_permission(
                    session_id=self.session_id, tool_call=call, options=offered
                )
            except (RequestError, ConnectionError):
                return None
        picked = reply.outcome.option_id if isinstance(reply.outcome, schema.AllowedOutcome) else None
        return picked if picked in options else None

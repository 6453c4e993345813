"""One agent, many users: `uvicorn examples.service:app`, then POST a prompt to /chat/NAME.

Each user has their own files, memory, history and budget. Put your own sign-in in front of it.
"""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field

from pydantic_ai import ModelMessage
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from deepcli import DeepAgentDeps, Stopped, create_deep_agent

agent = create_deep_agent("openai:gpt-4.1", include_memory=True, cost_budget_usd=0.50)


@dataclass
class Account:
    deps: DeepAgentDeps = field(default_factory=DeepAgentDeps)
    history: list[ModelMessage] = field(default_factory=list)
    one_turn_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)


accounts: dict[str, Account] = defaultdict(Account)


async def chat(request: Request) -> JSONResponse:
    account, prompt = accounts[request.path_params["user"]], (await request.body()).decode()
    async with account.one_turn_at_a_time:
        try:
            result = await agent.run(prompt, deps=account.deps, message_history=account.history)
        except Stopped as stop:
            return JSONResponse({"error": str(stop)}, status_code=402)
        account.history = result.all_messages()
    return JSONResponse({"answer": result.output, "microcents": account.deps.ledger.total().microcents})


app = Starlette(routes=[Route("/chat/{user}", chat, methods=["POST"])])

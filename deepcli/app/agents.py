"""The subagents of a config. A session has its own in `Extensions`."""

from typing import Any

from deepcli.app.config import Config
from deepcli.app.extensions.agent_files import load_agents, overview


def agent_options(*_: object) -> dict[str, Any]:
    return {}


def available_markdown(config: Config) -> str:
    rows = overview(load_agents(config, lambda _: None))
    return "\n".join("- **{name}** ({model}): {description}".format_map(row) for row in rows)

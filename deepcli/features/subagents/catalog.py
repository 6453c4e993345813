"""How the model learns which subagents there are: from a list while that is short, and by search after that."""

from collections.abc import Iterable

from deepcli.extension_files.ranking import best_matches
from deepcli.features.subagents.config import BUILT_IN, SubAgentConfig

LISTING_LIMIT = 4000
"""The most bytes that the list may add to each request."""
_DESCRIPTION_LIMIT = 400
_MATCHES = 8


def get_subagent_system_prompt(subagents: Iterable[SubAgentConfig]) -> str:
    """The part of the instructions that says what `task` can start."""
    configs = list(subagents)
    if is_searched(configs):
        listed = [config for config in configs if config in BUILT_IN]
        more = f"- {len(configs) - len(listed)} specialists: look for one with find_subagents"
        return "\n".join(["## Available Subagents", *map(_line, listed), more])
    return "\n".join(["## Available Subagents", *map(_line, configs)]) if configs else ""


def is_searched(configs: Iterable[SubAgentConfig]) -> bool:
    size = 0
    return any((size := size + len(_line(config).encode())) > LISTING_LIMIT for config in configs)


def search(configs: Iterable[SubAgentConfig], query: str) -> str:
    by_name = {config["name"]: config for config in configs}
    names = best_matches({name: config["description"] for name, config in by_name.items()}, query)
    return "\n".join(_line(by_name[name]) for name in names[:_MATCHES])


def _line(config: SubAgentConfig) -> str:
    description = " ".join(config["description"].split())
    return f"- {config['name']}: {description[:_DESCRIPTION_LIMIT]}{'…' * (len(description) > _DESCRIPTION_LIMIT)}"

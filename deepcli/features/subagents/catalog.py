"""How the model learns which subagents there are: from a list while that is short, and by search after that."""

import math
import re
from collections.abc import Iterable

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
    """The best matches. A rare word counts for more than a common one, and most in a name."""
    entries = [(config, _stems(config["name"]), _stems(config["description"])) for config in configs]
    scores = [0.0] * len(entries)
    for stem in _stems(query):
        hits = [3 * (stem in name) + (stem in description) for _, name, description in entries]
        rarity = math.log(1 + len(entries) / (sum(map(bool, hits)) or 1))
        scores = [score + hit * rarity for score, hit in zip(scores, hits, strict=True)]
    best = sorted(range(len(entries)), key=lambda index: (-scores[index], len(entries[index][1])))[:_MATCHES]
    return "\n".join(_line(entries[index][0]) for index in best if scores[index])


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:6] for word in re.findall(r"\w+", text.lower())}


def _line(config: SubAgentConfig) -> str:
    description = " ".join(config["description"].split())
    return f"- {config['name']}: {description[:_DESCRIPTION_LIMIT]}{'…' * (len(description) > _DESCRIPTION_LIMIT)}"

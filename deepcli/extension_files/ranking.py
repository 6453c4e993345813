"""Keyword search among more skills, subagents or tools than fit in a request."""

import math
import re
from collections.abc import Mapping

_ENDING = re.compile(r"(?<=...)(ing|ed|er|e)?s?$")
_DOUBLED = re.compile(r"(.)\1$")


def best_matches(descriptions: Mapping[str, str], query: str) -> list[str]:
    """The names that match, best first. A rare word counts for more than a common one, and most in a name."""
    stems = {name: (_stems(name), _stems(description)) for name, description in descriptions.items()}
    scores = dict.fromkeys(stems, 0.0)
    for stem in _stems(query):
        hits = {name: 3 * (stem in named) + (stem in described) for name, (named, described) in stems.items()}
        rarity = math.log(1 + len(hits) / (sum(map(bool, hits.values())) or 1))
        scores = {name: score + hits[name] * rarity for name, score in scores.items()}
    return sorted(filter(scores.get, scores), key=lambda name: (-scores[name], len(stems[name][0])))


def _stems(text: str) -> set[str]:
    return {_stem(word) for word in set(re.findall(r"[^\W\d_]+|\d+", text.lower()))}


def _stem(word: str) -> str:
    """The same for `debug`, `debugger` and `debugging`. A number is left whole."""
    return word if word.isdigit() else _DOUBLED.sub(r"\1", _ENDING.sub("", word))[:6]

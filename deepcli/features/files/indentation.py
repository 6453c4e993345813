"""Translating the model's indentation into the file's, after a match that ignored it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

_TAB = 4
_USUAL_STEPS = (2, 3, 4, 8)


@dataclass(frozen=True)
class Reindenter:
    known: dict[int, str]
    """The file's indentation, by the width that the model gave the same line."""
    model_step: int
    file_step: str

    @classmethod
    def learn(cls, old: Sequence[str], new: Sequence[str], found: Sequence[str], nearby: Sequence[str]) -> Self | None:
        """What turns `old` into the lines that were `found`. `None` if they are nested differently."""
        pairs = sorted(
            {(_width(ours), _indent(theirs)) for ours, theirs in zip(old, found, strict=True) if ours.strip()}
        )
        rises = [(b - a, _width(deeper) - _width(indent)) for (a, indent), (b, deeper) in pairwise(pairs)]
        if any(ours <= 0 or theirs <= 0 for ours, theirs in rises):
            return None
        file_step = _file_step(found, nearby)
        if rises:
            ours, theirs = rises[0]
            return cls(dict(pairs), max(1, round(_width(file_step) * ours / theirs)), file_step)
        if any(line.startswith("\t") for line in new):
            return cls(dict(pairs), _TAB, file_step)
        return cls(dict(pairs), _model_step(*pairs[0], file_step, new), file_step)

    def apply(self, line: str) -> str | None:
        """`line` as the file would indent it. `None` if that would be left of the margin."""
        if not line.strip():
            return ""
        width = _width(line)
        anchor = max((known for known in self.known if known <= width), default=min(self.known))
        steps, alignment = divmod(width - anchor, self.model_step)
        indent = self.known[anchor]
        if steps >= 0:
            indent += self.file_step * steps
        elif indent.startswith(self.file_step * -steps):
            indent = indent.removeprefix(self.file_step * -steps)
        else:
            return None
        return indent + " " * alignment + line.lstrip(" \t")


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _width(line: str) -> int:
    return len(_indent(line).expandtabs(_TAB))


def _steps(lines: Sequence[str]) -> list[int]:
    """Each rise in indentation that looks like a level, and not like alignment."""
    widths = (_width(line) for line in lines if line.strip())
    return [after - before for before, after in pairwise(widths) if after - before in _USUAL_STEPS]


def _file_step(found: Sequence[str], nearby: Sequence[str]) -> str:
    for lines in found, nearby:
        starts = Counter(line[0] for line in lines if line.strip() and line.startswith(("\t", "  ")))
        if starts["\t"] > starts[" "]:
            return "\t"
        if starts:
            break
    return " " * Counter(_steps(nearby) or [_TAB]).most_common(1)[0][0]


def _model_step(width: int, indent: str, file_step: str, new: Sequence[str]) -> int:
    """The model's step, when only one level is known. A model may leave out outer levels, but does not add any."""
    if indent == " " * width != "":
        return _width(file_step)
    levels = _width(indent) / _width(file_step)
    plausible = [step for step in _steps(new) if width / step <= levels or not levels]
    unshifted = [step for step in _USUAL_STEPS if step * levels == width > 0]
    return min(plausible or unshifted or [_width(file_step)])

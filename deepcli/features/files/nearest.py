"""What to tell the model when its `old_text` is not in the file, so that its next try is right."""

import re
from collections import defaultdict
from difflib import SequenceMatcher, get_close_matches
from heapq import nlargest
from itertools import islice

from deepcli.features.files.reading import numbered

_CLUES = 20
_HITS_PER_CLUE = 100
_LINES_SHOWN = 40
_COMPARED_CHARS = 1000


def explain_miss(text: str, old: str, new: str) -> str:
    message = "old_text was not found, so nothing was changed."
    if len(new.strip()) > 20 and (place := text.find(new)) >= 0:
        line = text.count("\n", 0, place) + 1
        message += f" new_text is already there, at line {line}."
    if re.match(r" *\d+\t", old):
        message += " Leave out the line numbers that read_file shows."
    lines, wanted = text.removesuffix("\n").split("\n"), old.strip("\n").split("\n")
    rows = _rows_sharing_words(text, wanted) or _rows_spelled_alike(lines, wanted)
    if not rows:
        return f"{message} Nothing in the file is like it: read the file again."
    row = max(rows, key=lambda row: _likeness(lines[row : row + len(wanted)], wanted))
    first = max(0, row - 1)
    shown = lines[first : row + min(len(wanted), _LINES_SHOWN) + 1]
    listing = "\n".join(numbered(number, line, 300) for number, line in enumerate(shown, first + 1))
    return f"{message} The nearest text is:\n{listing}"


def _rows_sharing_words(text: str, wanted: list[str]) -> list[int]:
    """Each long word votes for the rows at which `wanted` would start, and a rare word counts for more."""
    clues = {word: row for row, line in enumerate(wanted) for word in (line.strip(), *re.findall(r"\w+", line)) if word}
    words = nlargest(_CLUES, filter(str.isidentifier, clues), key=len)
    votes: defaultdict[int, float] = defaultdict(float)
    for clue in dict.fromkeys([*nlargest(_CLUES, clues, key=len), *words]):
        hits = [hit.start() for hit in islice(re.finditer(re.escape(clue[:200]), text), _HITS_PER_CLUE)]
        row = counted_to = 0
        for hit in hits:
            row, counted_to = row + text.count("\n", counted_to, hit), hit
            votes[max(0, row - clues[clue])] += len(clue) / len(hits)
    return nlargest(8, votes, key=votes.__getitem__)


def _rows_spelled_alike(lines: list[str], wanted: list[str]) -> list[int]:
    starts = [line.strip()[:80] for line in lines[:2000]]
    return [starts.index(line) for line in get_close_matches(wanted[0].strip()[:80], starts, cutoff=0.5)]


def _likeness(lines: list[str], wanted: list[str]) -> float:
    ours, theirs = ("\n".join(map(str.strip, each))[:_COMPARED_CHARS] for each in (lines, wanted))
    return SequenceMatcher(None, ours, theirs, autojunk=False).ratio()

"""Replay edits that real models wrote through `edit_file`'s matcher, and check where they land.

    python bench/replay_edits.py PATH/TO/A/CLONE/OF/github.com/Aider-AI/aider

That repository keeps a chat log of its own development. Where the log names the commit that a reply became, the
commit's parent gives the file before the edits and the commit gives it after. Each edit that matches is also tried
with its whitespace spoiled, and must then land in the same place or be refused.
"""

import re
import subprocess
import sys
import textwrap
from collections import Counter, defaultdict

from pydantic_ai.exceptions import ToolFailed

from deepcli.features.files.matching import apply, find_edit

BODY = r"(?:(?!<<<<<<< SEARCH|=======\n|>>>>>>> REPLACE)[^\n]*\n)*"
STEP = re.compile(
    r"^(?:(?P<path>[^\n`<>]*)\n)?(?:(?:```|<source>)[^\n]*\n)?<<<<<<< SEARCH\n"
    rf"(?:(?P<old>{BODY})=======\n(?P<new>{BODY})>>>>>>> REPLACE)?"
    r"|^> Committing [^\n]*\n(?:> (?!Applied|The LLM)[^\n]*\n)*"  # the user's own changes
    r"|^> Commit (?P<commit>[0-9a-f]{7}) (?P<subject>[^\n]*)|^(?P<request>####) ",
    re.MULTILINE | re.DOTALL,
)


def git(repository, *args):
    done = subprocess.run(["git", "-C", repository, *args], capture_output=True)
    return None if done.returncode else done.stdout.decode()


def batches(repository):
    """The commit, path and edits of each file that a reply changed. A rebased commit is found by its subject."""
    commits = [line.split(" ", 1) for line in git(repository, "log", "--all", "--format=%H %s").split("\n") if line]
    known = {commit[:7]: commit for commit, _ in commits} | {subject: commit for commit, subject in commits}
    pending = defaultdict(list)
    for step in STEP.finditer(git(repository, "show", "HEAD:tests/fixtures/chat-history.md") + "\n#### end"):
        if step["old"] is not None:
            pending[(step["path"] or "unnamed").strip("*: ")].append((step["old"], step["new"]))
        elif step["commit"] or step["request"]:
            commit = step["commit"] and (known.get(step["commit"]) or known.get(step["subject"].strip()))
            yield from ((commit, path, edits) for path, edits in pending.items())
            pending.clear()


def edited(text, old, new):
    try:
        return apply(text, find_edit(text, old, new)[0])
    except ToolFailed:
        return None


def spoiled(old, new):
    for name, step in {"tabs": "\t", "two spaces": "  "}.items():
        yield name, *(re.sub(r"(?m)^(    )+", lambda m, s=step: s * (len(m[0]) // 4), text) for text in (old, new))
    lines, count = textwrap.dedent(old + new).splitlines(keepends=True), len(old.splitlines())
    yield "no margin", "".join(lines[:count]), "".join(lines[count:])
    yield "trailing space", old.replace("\n", " \n"), new


def compare(ours, theirs):
    if ours is None:
        return "refused"
    if re.sub(r"(?m) +$", "", ours) == re.sub(r"(?m) +$", "", theirs):
        return "same"
    return "same but for whitespace" if "".join(ours.split()) == "".join(theirs.split()) else "DIFFERENT"


def main(repository):
    tally = Counter()
    for commit, path, edits in batches(repository):
        text, expected = (commit and git(repository, "show", f"{commit}{parent}:{path}") for parent in ("^", ""))
        if text is None or expected is None:
            tally["no original"] += len(edits)
            continue
        applied = []
        for old, new in edits:
            if (after := edited(text, old, new)) is None:
                tally["refused: " + ("ambiguous" if text.count(old) > 1 else "no match, or no change")] += 1
                continue
            for name, *edit in spoiled(old, new):
                if edit[0] not in text:
                    tally[f"spoiled with {name}: {compare(edited(text, *edit), after)}"] += 1
            applied.append("exact and unique" if old in text else "by whitespace")
            text = after
        verdict = compare(text, expected)
        tally.update(f"applied, {how}; against the commit: {verdict}" for how in applied)
        if applied and verdict == "DIFFERENT":
            print(f"{commit[:7]} {path}: {len(applied)} of {len(edits)} applied, and the commit differs")
    for outcome, count in sorted(tally.items()):
        print(f"{count:5} {outcome}")


if __name__ == "__main__":
    main(sys.argv[1])

"""The one thing that undo needs to know of git. It is read from the files, which costs a hundredth of running git."""

import os
import re
from pathlib import Path


def git_head(root: Path) -> str | None:
    """The commit that is checked out, the branch's name while it has no commit, or `None` outside a repository."""
    folder = f"{root}/.git"
    if pointer := _text(folder):  # a worktree or a submodule
        folder = os.path.join(root, pointer.removeprefix("gitdir: "))
    head = _text(f"{folder}/HEAD")
    if not head.startswith("ref: "):
        return head or None
    ref, common = head.removeprefix("ref: "), os.path.join(folder, _text(f"{folder}/commondir"))
    if commit := _text(f"{common}/{ref}"):
        return commit
    packed = re.search(rf" {re.escape(ref)}$", refs := _text(f"{common}/packed-refs"), re.MULTILINE)
    return refs[refs.rfind("\n", 0, packed.start()) + 1 : packed.start()] if packed else ref


def _text(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    with open(path, "rb") as file:
        return file.read().decode(errors="replace").strip()

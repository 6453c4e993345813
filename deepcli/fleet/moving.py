"""Settings and conversations hold absolute paths, and must follow a task to its worktree."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from deepcli.app.config import Config
from deepcli.fleet.worktrees import Worktree
from deepcli.log import Conversation


def moved(config: Config, top: Path, tree: Worktree) -> Config:
    """`config`, with all that lay in the checkout at `top` now in `tree`."""

    def there(path: Path) -> Path:
        return tree.path / path.relative_to(top) if path.is_relative_to(top) else path

    root = there(config.root) if config.root.is_relative_to(top) else tree.path
    add_dirs = tuple(str(there(Path(folder))) for folder in config.add_dirs)
    return replace(config, cwd=tree.cwd, root=root, add_dirs=add_dirs, warnings=())


def follow(conversation: Conversation, tree: Worktree) -> None:
    """Rewrite the paths of earlier attempts' worktrees, which the model would go on using."""
    for old in {entry.data["path"] for entry in conversation.entries("worktree")} - {str(tree.path)}:
        with conversation.log.transaction() as db:
            stale = "SELECT id, data FROM entries WHERE conversation = ? AND instr(data, ?)"
            for id, data in db.execute(stale, [conversation.id, Path(old).name]).fetchall():
                rewritten = _replaced(json.loads(data), old, str(tree.path))
                db.execute("UPDATE entries SET data = ? WHERE id = ?", [json.dumps(rewritten, ensure_ascii=False), id])


def _replaced(value: Any, old: str, new: str) -> Any:
    match value:
        case str():
            return value.replace(old, new)
        case {"part_kind": "thinking"}:  # The provider has signed it.
            return value
        case dict():
            return {key: _replaced(item, old, new) for key, item in cast("dict[str, Any]", value).items()}
        case list():
            return [_replaced(item, old, new) for item in cast("list[Any]", value)]
        case _:
            return value

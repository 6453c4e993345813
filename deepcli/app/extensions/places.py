"""Where extension files are looked for."""

import os
from pathlib import Path
from typing import Literal

from deepcli.app.config import Config
from deepcli.extension_files.bundled import bundled
from deepcli.extension_files.discovery import Folder, Report
from deepcli.extension_files.skills import Skill, find_skills, first_of_each_name
from deepcli.paths import config_dir

Kind = Literal["skills", "agents", "commands", "styles"]

_OTHER_TOOLS: dict[Kind, tuple[str, ...]] = {
    "skills": (".agents/skills", ".claude/skills"),
    "agents": (".claude/agents",),
    "commands": (".claude/commands",),
    "styles": (".claude/output-styles",),
}


def project_folders(root: Path, kind: Kind) -> list[Path]:
    """In the home folder, `.claude` is the user's and not a project's."""
    own = user_folders(kind)
    paths = (root / name for name in (f".deep/{kind}", *_OTHER_TOOLS[kind]))
    return [path for path in paths if os.path.isdir(path) and path not in own]


def user_folders(kind: Kind) -> list[Path]:
    claude = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    others = (Path(name) for name in _OTHER_TOOLS[kind])
    paths = [config_dir() / kind, *(claude / p.name if p.parts[0] == ".claude" else Path.home() / p for p in others)]
    return [path for path in paths if os.path.isdir(path)]


def sources(config: Config, kind: Kind) -> list[Folder]:
    """The folders that exist, the one that wins first: the project's before the user's, and ours before others'."""
    root, nearer = config.root, [config.cwd, *config.cwd.parents][: len(config.cwd.parts) - len(config.root.parts)]
    return [
        *(Folder(path, root) for folder in nearer for path in project_folders(folder, kind)),  # trust is the root's
        *(Folder(path, None if config.trusted else root) for path in project_folders(root, kind)),
        *map(Folder, user_folders(kind)),
    ]


def load_skills(config: Config, report: Report) -> list[Skill]:
    folders = [*sources(config, "skills"), Folder(bundled("skills"))]
    return list(first_of_each_name(skill for folder in folders for skill in find_skills(folder, report)).values())

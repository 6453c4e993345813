"""What a folder's own files may do before the user trusts it, and whether they have."""

import json
import os
import shlex
from pathlib import Path
from typing import NamedTuple, get_args

from deepcli.app.config import Config
from deepcli.app.models.providers import user_has
from deepcli.app.settings.scripts import scripts_in
from deepcli.app.settings.setting import Setting
from deepcli.app.store import Store
from deepcli.events import Mode

_KINDS_OF_FILES = ("skills", "commands", "agents", "styles", "output-styles")
TRUSTED = Store("trust")
"""For each trusted folder, the fingerprints of the settings that the user was shown."""


class Trust(NamedTuple):
    root: Path
    needed: dict[str, Setting]
    """The project's settings that apply only with trust, by their text."""
    accepted: set[str] | None
    """What the user last agreed to, if they ever did."""

    @property
    def changed(self) -> list[Setting]:
        """What is new since the user trusted the folder."""
        if self.accepted is None:
            return []
        return [setting for setting in self.needed.values() if _fingerprint(setting, self.root) not in self.accepted]

    @property
    def granted(self) -> bool:
        return self.accepted is not None and not self.changed

    def grant(self) -> None:
        with TRUSTED.edit() as folders:
            folders[str(self.root)] = [_fingerprint(setting, self.root) for setting in self.needed.values()]

    def revoke(self) -> None:
        with TRUSTED.edit() as folders:
            folders.pop(str(self.root), None)

    def warning(self) -> str:
        why = "This folder is not trusted" if self.accepted is None else "This folder has changed since you trusted it"
        keys = list(dict.fromkeys(setting.key for setting in self.needed.values()))
        names = ", ".join(keys[:12]) + (", …" if keys[12:] else "")
        return f"{why}, so these of its settings are left out: {names}. Review them with `deep trust`, or pass --trust."


def review(root: Path, project: list[Setting], user: Config) -> Trust:
    """Judge a project's settings against what the user's own files ask for."""
    accepted = TRUSTED.read().get(str(root))
    needed = [*(setting for setting in project if not _is_harmless(setting, user)), *_runnable_files(root)]
    return Trust(root, {str(setting): setting for setting in needed}, None if accepted is None else set(accepted))


def _runnable_files(root: Path) -> list[Setting]:
    """Extension files that do more than add text. A project that has none is spared the import of their readers."""
    hidden = (name for name in os.listdir(root) if name.startswith("."))
    folders = (root / name / kind for name in hidden for kind in _KINDS_OF_FILES)
    if root == Path.home().resolve() or not any(map(os.path.lexists, folders)):
        return []
    from deepcli.app.extensions.runnable import what_runs

    return [Setting(file, acts, str(root / file)) for file, acts in what_runs(root).items()]


def _is_harmless(setting: Setting, user: Config) -> bool:
    """Prompt text, a tighter limit, or a model at a provider that the user has. A key not named here needs trust."""
    match setting.key:
        case "style" | "share_claude_md" | "permissions.deny" | "permissions.ask":
            return True
        case "max_budget_usd" | "max_turns" | "context_window":
            limit = getattr(user, setting.key)
            return limit is None or setting.value <= limit
        case "permission_mode":
            return get_args(Mode).index(setting.value) <= get_args(Mode).index(user.permission_mode)
        case "sandbox.enabled":
            return setting.value
        case "teams":
            return not setting.value
        case "model" | "fallback_model":
            return user_has(setting.value, user)
        case _:
            return False


def _fingerprint(setting: Setting, root: Path) -> str:
    """A digest of a setting and, since a hook or a server is as good as its code, of the scripts that it starts."""
    import hashlib

    digest = hashlib.sha256(json.dumps([setting.key, setting.value], sort_keys=True).encode())
    if setting.key.partition(".")[0] in ("hooks", "mcp"):
        line = f"{setting.value.get('command', '')} {shlex.join(setting.value.get('args', ()))}"
        for script in scripts_in(line, root):
            with script.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()

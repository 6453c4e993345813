"""From every source to one `Config`: precedence, then trust."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from deepcli.app.config import Config, HookSettings, McpServer, Provider, Rules, SandboxSettings
from deepcli.app.models.keys import has_key
from deepcli.app.models.providers import ALIASES, SERVICES
from deepcli.app.settings import sources
from deepcli.app.settings.claude import ClaudeFiles
from deepcli.app.settings.setting import Setting, nest
from deepcli.app.settings.trust import Trust, review
from deepcli.errors import UsageError


class Loaded(NamedTuple):
    config: Config
    settings: list[Setting]
    """All that went into `config`, the weakest first."""
    trust: Trust


def load_config(cwd: Path, flags: dict[str, Any], *, trust: bool = False) -> Config:
    """The settings for a session in `cwd`.

    `flags` holds keys of `Config`, the lists `allow` and `deny`, and `no_sandbox`; `None` stands for "not given".
    `trust` trusts the folder for this once.
    """
    return load(cwd, flags, trust=trust).config


def load(cwd: Path, flags: dict[str, Any], *, trust: bool = False) -> Loaded:
    if not cwd.is_dir():
        raise UsageError(f"There is no folder {cwd}.")
    cwd = cwd.resolve()
    root = sources.find_root(cwd)
    warnings = list(sources.misspelt_variables())
    claude = ClaudeFiles(warnings)

    user = [*claude.of_user(root), *sources.from_file(sources.user_file()), *sources.from_stored_rules(root)]
    folders = [folder for folder in dict.fromkeys((root, cwd)) if folder != Path.home().resolve()]
    project = [setting for folder in folders for setting in claude.of_project(folder)]
    project += sources.from_file(sources.project_file(root))
    given = [*sources.from_environment(), *sources.from_flags(flags, cwd)]

    verdict = review(root, project, _build(cwd, root, user))
    trusted = trust or verdict.granted
    if not trusted and verdict.needed:
        project = [setting for setting in project if str(setting) not in verdict.needed]
        warnings.append(verdict.warning())

    settings = [setting for setting in (*user, *project, *given) if not _keeps_the_model(setting)]
    config = _build(cwd, root, settings, trusted=trusted, warnings=tuple(dict.fromkeys(warnings)))
    return Loaded(config, settings, verdict)


def _keeps_the_model(setting: Setting) -> bool:
    """`inherit`, or `sonnet` and its like without Anthropic's key, stand for the model that a weaker source names."""
    if setting.key != "model" or setting.value not in ALIASES:
        return False
    return setting.value == "inherit" or not has_key(SERVICES["anthropic"].variables[0])


def _build(cwd: Path, root: Path, settings: list[Setting], **facts: Any) -> Config:
    values = nest(settings)
    values["add_dirs"] = tuple(os.path.realpath(root / os.path.expanduser(name)) for name in values.get("add_dirs", ()))
    values["permissions"] = Rules(**values.get("permissions", {}))
    values["sandbox"] = SandboxSettings(**values.get("sandbox", {}))
    values["hooks"] = tuple(HookSettings(**hook) for hook in values.get("hooks", ()))
    values["providers"] = {name: Provider(**fields) for name, fields in values.get("providers", {}).items()}
    values["mcp"] = {
        name: McpServer(**fields | {"args": tuple(fields.get("args", ()))})
        for name, fields in values.get("mcp", {}).items()
    }
    return Config(cwd, root, **facts, **values)

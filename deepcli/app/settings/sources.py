"""The places that settings come from."""

import os
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from deepcli.app.config import Config
from deepcli.app.settings.schema import LISTS, SCHEMA, VERSION, all_keys, check, from_text
from deepcli.app.settings.setting import Setting, flatten
from deepcli.app.store import Store, read_text
from deepcli.errors import UsageError
from deepcli.paths import config_dir

_PREFIX = "DEEP_"
STORED_RULES = Store("rules")
"""What "always" and `/approvals` keep, by project."""


def find_root(cwd: Path) -> Path:
    """The project that `cwd` is in. The home folder is never taken for the project of a folder inside it."""
    home = Path.home().resolve()
    folders = [cwd, *(folder for folder in cwd.parents if not home.is_relative_to(folder))]
    for marks in ((".deep/config.toml", ".git"), (".deep", ".claude", ".mcp.json")):
        for folder in folders:
            if any(os.path.lexists(folder / mark) for mark in marks):
                return folder
    return cwd


def user_file() -> Path:
    return config_dir() / "config.toml"


def project_file(root: Path) -> Path:
    return root / ".deep" / "config.toml"


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    if not text:
        return {}
    import tomllib

    try:
        values = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None
    if type(version := values.get("version")) is int and version > VERSION:
        raise UsageError(f"{path} has format version {version}, and this deep reads {VERSION}. Upgrade deep.")
    return values


def defaults() -> list[Setting]:
    values = {name: getattr(Config, name) for name in ("permission_mode", "teams", "share_claude_md")}
    return list(flatten(values | {"sandbox": {"enabled": Config.sandbox.enabled}}, "default"))


def from_file(path: Path) -> Iterator[Setting]:
    return _checked(parse_toml(read_text(path), path), str(path))


def from_stored_rules(root: Path) -> Iterator[Setting]:
    return _checked({"permissions": STORED_RULES.read().get(str(root), {})}, str(STORED_RULES.path))


def variable_for(key: str) -> str:
    return f"{_PREFIX}{key.upper().replace('.', '_')}"


def variable_keys() -> list[str]:
    """The keys that a variable can set: those with one value."""
    plain = (name for name, key in all_keys() if key.kind not in LISTS and "NAME" not in name and "[" not in name)
    return [name for name in plain if name != "version"]


def from_environment() -> Iterator[Setting]:
    keys = dict(all_keys())
    for name in variable_keys():
        if text := os.environ.get(variable := variable_for(name)):
            value = from_text(text, keys[name].kind)
            check(value, keys[name], variable)
            yield Setting(name, value, variable)


def misspelt_variables() -> Iterator[str]:
    """Other programs may use the prefix too, so only a near miss is named, and it is no error."""
    known = [variable_for(key).removeprefix(_PREFIX) for key in variable_keys()]
    for name in (name.removeprefix(_PREFIX) for name in os.environ if name.startswith(_PREFIX)):
        if name not in known and (near := get_close_matches(name, known, 1, 0.75)):
            yield f"{_PREFIX}{name} is not a setting, and was ignored. Did you mean {_PREFIX}{near[0]}?"


def from_flags(flags: dict[str, Any], cwd: Path) -> Iterator[Setting]:
    values = {name: value for name, value in flags.items() if value is not None}
    values["permissions"] = {name: list(values.pop(name, ())) for name in ("allow", "ask", "deny")}
    values["add_dirs"] = [_folder(cwd, str(name)) for name in values.get("add_dirs", ())]
    if values.pop("no_sandbox", False):
        values["sandbox"] = {"enabled": False}
    for name in values.keys() & SCHEMA.keys():
        check(values[name], SCHEMA[name], f"--{name.replace('_', '-')}")
    return _checked(values, "the command line")


def _folder(cwd: Path, name: str) -> str:
    if not (folder := cwd / os.path.expanduser(name)).is_dir():
        raise UsageError(f"--add-dir {name}: there is no such folder.")
    return str(folder.resolve())


def _checked(values: dict[str, Any], source: str) -> Iterator[Setting]:
    try:
        check(values)
    except UsageError as error:
        raise UsageError(f"{source}: {error}") from None
    return flatten(values, source)

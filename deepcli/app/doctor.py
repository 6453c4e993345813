"""What `deep doctor` looks at. It runs nothing from the project, and asks no model anything."""

import os
import platform
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from deepcli import __version__
from deepcli.app.config import Config
from deepcli.app.extensions import Extensions
from deepcli.app.models import base_url_of, model_name, resolve_model
from deepcli.app.models.providers import key_for, provider_of
from deepcli.app.models.servers import served_models
from deepcli.app.safety import sandbox_status
from deepcli.app.settings import Loaded, load
from deepcli.errors import DeepError
from deepcli.events import Event, Notice
from deepcli.log import Log

TOOLS = {"git": "The model is not told the repository's state.", "rg": "Searches are slower. Install ripgrep."}


class Finding(NamedTuple):
    status: Literal["ok", "note", "FAIL"]
    subject: str
    detail: str


def examine(cwd: Path) -> Iterator[Finding]:
    yield Finding("ok", "deep", f"{__version__} on Python {platform.python_version()}, {platform.system()}")
    try:
        loaded = load(cwd, {})
    except (DeepError, OSError) as error:
        yield Finding("FAIL", "settings", str(error))
    else:
        yield from _settings(loaded)
        yield from _models(loaded.config)
        yield from _extensions(loaded.config)
        yield from _mcp_servers(loaded.config)
    works, detail = sandbox_status()
    yield Finding("ok" if works else "note", "sandbox", detail)
    yield _storage()
    for program, loss in TOOLS.items():
        path = shutil.which(program)
        yield Finding("ok", program, path) if path else Finding("note", program, f"Not found. {loss}")


def _settings(loaded: Loaded) -> Iterator[Finding]:
    config = loaded.config
    sources = dict.fromkeys(setting.source for setting in loaded.settings)
    yield Finding("ok", "project", f"{config.root} ({'trusted' if config.trusted else 'not trusted'})")
    yield Finding("ok", "settings", "\n".join(sources) or "the defaults")
    yield from (Finding("note", "settings", warning) for warning in config.warnings)


def _models(config: Config) -> Iterator[Finding]:
    try:
        yield Finding("ok", "model", _usable(model_name(config), config))
        if config.fallback_model:
            yield Finding("ok", "fallback", _usable(config.fallback_model, config))
    except DeepError as error:
        yield Finding("FAIL", "model", str(error))


def _usable(name: str, config: Config) -> str:
    provider = provider_of(name)
    if provider == "local":
        from deepcli.app.models.llama import server_command

        return f"{name}, with {server_command(name.removeprefix('local:'), config.cwd)[0]}"
    resolve_model(name, config)
    if address := base_url_of(provider, config):
        served = served_models(address, key_for(provider, config))
        return f"{name}; {address} serves {', '.join(served[:5]) or 'nothing'}"
    return f"{name}; its key is there, and was not tried"


def _extensions(config: Config) -> Iterator[Finding]:
    """Reads skills, commands, styles, hooks and subagents as a session would."""
    events: list[Event] = []
    try:
        Extensions(config, events.append, wait_for_mcp=False).options(config)
    except DeepError as error:
        yield Finding("FAIL", "files", str(error))
    yield from (Finding("note", "files", event.text) for event in events if isinstance(event, Notice))


def _mcp_servers(config: Config) -> Iterator[Finding]:
    for name, server in config.mcp.items():
        program = server.command
        if program and "$" not in program and not shutil.which(program) and not os.path.isfile(config.root / program):
            yield Finding("note", "mcp", f"{name}: {program} was not found. Install it, or give its whole path.")
        else:
            yield Finding("ok", "mcp", f"{name}, not started")


def _storage() -> Finding:
    try:
        log = Log.of_user()
        log.close()
        free = shutil.disk_usage(log.path).free
    except (DeepError, OSError) as error:
        return Finding("FAIL", "storage", str(error))
    detail = f"{Path(log.path).parent}: {free / 1e9:.1f} GB free"
    return Finding("ok" if free > 1e9 else "note", "storage", detail)

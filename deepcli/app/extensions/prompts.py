"""Skills and Markdown files as slash commands."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from deepcli.app.commands import all_commands
from deepcli.app.commands.registry import Command, Send
from deepcli.app.config import Config
from deepcli.app.extensions.places import sources
from deepcli.extension_files.discovery import Report
from deepcli.extension_files.front_matter import BrokenFile, text_of
from deepcli.extension_files.skills import Skill
from deepcli.extension_files.templates import Template, fill_variables
from deepcli.features.expansion import expand, variables
from deepcli.features.skills import open_files

if TYPE_CHECKING:
    from deepcli.app.session import Session


def load_commands(config: Config, skills: Iterable[Skill], report: Report) -> list[Command]:
    commands: dict[str, Command] = {}
    for folder in sources(config, "commands"):
        found = list(folder.read(folder.markdown_files(), _read_command, report))
        stems = Counter(path.stem for path, _ in found)
        for path, template in found:
            full = ":".join(path.relative_to(folder.path).with_suffix("").parts)
            for name in map(_typeable, [full, path.stem] if stems[path.stem] == 1 else [full]):
                run = partial(_run_file, template, folder.trusted)
                commands.setdefault(
                    name, Command(name, template.summary, run, text_of(template.fields, "argument-hint"))
                )
    files = set(commands)
    for skill in skills:
        for name in map(_typeable, [skill.name, skill.folder.name] if skill.for_user else []):
            commands.setdefault(name, Command(name, skill.description, partial(_run_skill, skill), skill.hint))
    registry = all_commands(commands.values())
    for name in [name for name, command in commands.items() if registry[name] is not command]:
        commands[name] = replace(commands[name], name=f"my:{name}")
        if name in files:
            report(f"/{name} is built in, so your command of that name is /my:{name}.")
    return list(commands.values())


def _typeable(name: str) -> str:
    return "-".join(name.lower().split())


def _read_command(path: Path) -> Template:
    template = Template.read(path)
    if not template.body:
        raise BrokenFile(path, 1, "the command has no text")
    return template


async def _run_file(template: Template, trusted: bool, session: "Session", arguments: str) -> Send:
    known = variables(template, session.deps)
    session.policy.lend([fill_variables(rule, known) for rule in template.allowed_tools if trusted])
    try:
        return Send(await expand(template, arguments, session.deps, trusted=trusted))
    except BaseException:
        session.policy.lend(())  # no turn follows, whose end would take them back
        raise


async def _run_skill(skill: Skill, session: "Session", arguments: str) -> Send:
    open_files(skill, session.deps)
    return Send(skill.present((await _run_file(skill.template(), skill.trusted, session, arguments)).prompt))

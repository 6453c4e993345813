"""Skills (agentskills.io): the model sees names and descriptions, and loads the rest when it needs it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import InitVar, dataclass, field
from pathlib import Path
from typing import Any

from pydantic_ai import FunctionToolset, RunContext, Tool, ToolFailed
from pydantic_ai.capabilities import AbstractCapability

from deepcli.deps import DeepAgentDeps
from deepcli.effects import declares
from deepcli.errors import UsageError
from deepcli.extension_files.discovery import Folder
from deepcli.extension_files.front_matter import BrokenFile, read_text
from deepcli.extension_files.skills import MAX_DESCRIPTION, Skill, by_any_name, find_skills, first_of_each_name, search
from deepcli.features.expansion import expand
from deepcli.features.permissions import Policy
from deepcli.text import did_you_mean

LIST_BYTES = 5_000
"""The most that the list of skills adds to the instructions."""
_DESCRIPTION_WIDTHS = (MAX_DESCRIPTION, 400, 250, 160, 100)
_MATCHES_SHOWN = 10


def _as_skill(given: Skill | Mapping[str, Any]) -> Skill:
    if isinstance(given, Skill):
        return given
    if missing := [key for key in ("name", "description", "path") if key not in given]:
        raise UsageError(f"A skill needs a name, a description and a path. This one lacks {missing[0]}: {given}")
    path = Path(given["path"]).expanduser().absolute()
    return Skill(given["name"], given["description"], path if path.suffix == ".md" else path / "SKILL.md")


def _skills_in(directory: str | Path | Mapping[str, Any]) -> list[Skill]:
    spec: Mapping[str, Any] = directory if isinstance(directory, Mapping) else {"path": directory}
    return find_skills(Folder(Path(spec["path"]).expanduser().absolute()), recursive=spec.get("recursive", True))


def get_skills_system_prompt(deps: DeepAgentDeps | None, skills: Iterable[Skill | Mapping[str, Any]]) -> str:
    """The part of the instructions that lists `skills`.

    To fit `LIST_BYTES`, it gives up detail: first descriptions, then names.
    """
    listed = [skill for skill in map(_as_skill, skills) if skill.for_model]
    if not listed:
        return ""
    for width in _DESCRIPTION_WIDTHS:
        if len((lines := _lines(listed, width)).encode()) <= LIST_BYTES:
            return f"## Available Skills\nCall load_skill before a task that one fits.\n{lines}"
    names = ", ".join(skill.name for skill in listed)
    search = f"There are {len(listed)}. Before a task, call load_skill with a few keywords as the name to search them."
    return f"## Available Skills\n{search}" + (f"\n{names}" if len(names.encode()) <= LIST_BYTES else "")


def _lines(skills: Iterable[Skill], width: int) -> str:
    return "\n".join(
        f"- {skill.name}: {skill.description[:width]}{'…' * (len(skill.description) > width)}" for skill in skills
    )


@dataclass
class Skills(AbstractCapability[DeepAgentDeps]):
    """Lists skills in the instructions and offers `load_skill`. With no skills it adds nothing."""

    skills: InitVar[Sequence[Skill | Mapping[str, Any]]] = ()
    directories: InitVar[Sequence[str | Path | Mapping[str, Any]]] = ()
    offered: dict[str, Skill] = field(init=False)

    def __post_init__(
        self, skills: Sequence[Skill | Mapping[str, Any]], directories: Sequence[str | Path | Mapping[str, Any]]
    ) -> None:
        found = [*map(_as_skill, skills), *(skill for directory in directories for skill in _skills_in(directory))]
        self.offered = {name: skill for name, skill in first_of_each_name(found).items() if skill.for_model}

    def get_instructions(self) -> str | None:
        return get_skills_system_prompt(None, self.offered.values()) or None

    def get_toolset(self) -> FunctionToolset[DeepAgentDeps] | None:
        if not self.offered:
            return None
        return FunctionToolset([Tool(self.load_skill, metadata=declares("none", "name"))])

    async def load_skill(self, ctx: RunContext[DeepAgentDeps], name: str, file: str = "") -> str:
        """Get a skill's instructions, or one of its files."""
        if (skill := by_any_name(self.offered.values()).get(name.strip().lstrip("/").lower())) is None:
            return self._search(name)
        open_files(skill, ctx.deps)
        try:
            if file:
                return _read_bundled(skill, file, ctx.deps.shared.find(Policy))
            return skill.present(await expand(skill.template(), "", ctx.deps, trusted=skill.trusted))
        except BrokenFile as error:
            raise ToolFailed(str(error)) from error

    def _search(self, query: str) -> str:
        if matches := search(self.offered.values(), query)[:_MATCHES_SHOWN]:
            return f"No skill has that name. These match; load one by its name:\n{_lines(matches, 400)}"
        raise ToolFailed(f"No skill matches {query}.{did_you_mean(query, self.offered)}")


def open_files(skill: Skill, deps: DeepAgentDeps) -> None:
    """Let the agent read the skill's folder. An untrusted skill lies in the project, and widens nothing."""
    if skill.trusted and (policy := deps.shared.find(Policy)):
        policy.add_readable(skill.folder)


def _read_bundled(skill: Skill, file: str, policy: Policy | None) -> str:
    path = (skill.folder / file).resolve()
    if not path.is_relative_to(skill.folder.resolve()) or not path.is_file():
        raise ToolFailed(f"The skill {skill.name} has no file {file}.")
    if policy and not policy.may_read(path):
        raise ToolFailed(f"Reading {path} needs permission. Use read_file.")
    return read_text(path)

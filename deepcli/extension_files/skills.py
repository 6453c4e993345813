"""Skills on disk (agentskills.io): a folder with a `SKILL.md`, and whatever files that refers to."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from deepcli.extension_files.discovery import Folder, Report, warn
from deepcli.extension_files.front_matter import BrokenFile, flag_of, text_of
from deepcli.extension_files.ranking import best_matches
from deepcli.extension_files.templates import Template, fill_variables

MAX_DESCRIPTION = 1024
_FILES_NAMED = 40


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    file: Path
    hint: str = ""
    for_model: bool = True
    for_user: bool = True
    trusted: bool = True
    found: Template | None = field(default=None, compare=False, repr=False)
    """The file as it was when it was found, which is what the user trusted."""

    @property
    def folder(self) -> Path:
        return self.file.parent

    def template(self) -> Template:
        return self.found or Template.read(self.file)

    def text(self, project: Path) -> str:
        """The instructions, with no argument filled in and no command run."""
        return fill_variables(self.template().body, {"SKILL_DIR": str(self.folder), "PROJECT_DIR": str(project)})

    def present(self, instructions: str) -> str:
        """The instructions as the model gets them, with the names of the files that come with them."""
        others = (path for path in Folder(self.folder).files() if path != self.file)
        files = ", ".join(str(path.relative_to(self.folder)) for path in islice(others, _FILES_NAMED))
        footer = f"\n\nThis skill's files, in {self.folder}: {files}" if files else ""
        return f'<skill name="{self.name}">\n{instructions}{footer}\n</skill>'


def find_skills(folder: Folder, report: Report = warn, *, recursive: bool = True) -> list[Skill]:
    skills: dict[str, Skill] = {}
    for path, skill in folder.read(folder.skill_files(recursive=recursive), _read_skill, report):
        place = ":".join(path.parent.relative_to(folder.path).parts)
        name = next((name for name in (skill.name, path.parent.name) if name not in skills), place)
        skills[name] = replace(skill, name=name, trusted=folder.trusted)
    return list(skills.values())


def first_of_each_name(skills: Iterable[Skill]) -> dict[str, Skill]:
    by_name: dict[str, Skill] = {}
    for skill in skills:
        by_name.setdefault(skill.name.lower(), skill)
    return by_name


def by_any_name(skills: Collection[Skill]) -> dict[str, Skill]:
    """By their own names and, where that is no other's, by their folders'. All in lower case."""
    return {skill.folder.name.lower(): skill for skill in skills} | first_of_each_name(skills)


def _read_skill(path: Path) -> Skill:
    template = Template.read(path)
    if not template.summary:
        raise BrokenFile(path, 1, "the skill has neither a description nor instructions")
    name = text_of(template.fields, "name")
    return Skill(
        name if re.fullmatch(r"[\w.:-]{1,64}", name) else "-".join(path.parent.name.split()),
        template.summary[:MAX_DESCRIPTION],
        path,
        hint=text_of(template.fields, "argument-hint"),
        for_model=not flag_of(template.fields, "disable-model-invocation", default=False),
        for_user=flag_of(template.fields, "user-invocable", default=True),
        found=template,
    )


def search(skills: Iterable[Skill], query: str) -> list[Skill]:
    by_name = {skill.name: skill for skill in skills}
    return [by_name[name] for name in best_matches({name: s.description for name, s in by_name.items()}, query)]

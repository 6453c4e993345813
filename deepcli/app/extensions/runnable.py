"""What a project's Markdown files would do beyond adding text, for the user to see before trusting it."""

import os
from pathlib import Path
from typing import get_args

from deepcli.app.extensions.places import Kind, project_folders
from deepcli.extension_files.discovery import Folder
from deepcli.extension_files.front_matter import BrokenFile, read_text, text_of
from deepcli.extension_files.templates import Template

_RUNS = ("!`", "`!", "allowed-tools")
_SIGNS = {"skills": _RUNS, "commands": _RUNS, "agents": ("local:",), "styles": ()}


def what_runs(root: Path) -> dict[str, list[str]]:
    """By file, relative to `root`: what it runs, allows or loads, or where its link leads."""
    found: dict[str, list[str]] = {}
    for kind in get_args(Kind):
        for folder in (Folder(path, root) for path in project_folders(root, kind)):
            for file in folder.skill_files() if kind == "skills" else folder.markdown_files():
                if acts := [f"links to {os.path.realpath(file)}"] if folder.leads_away(file) else _acts_of(file, kind):
                    found[os.path.relpath(file, root)] = acts
    return found


def _acts_of(file: Path, kind: Kind) -> list[str]:
    try:
        text = read_text(file).lower()
        if not any(sign in text for sign in _SIGNS[kind]):
            return []  # spares the YAML parser, on the way to the first prompt
        template = Template.read(file)
    except BrokenFile:
        return []
    if kind == "agents":
        return [f"loads {model}"] if (model := text_of(template.fields, "model")).startswith("local:") else []
    return [*(f"runs {line}" for line in template.commands), *(f"allows {rule}" for rule in template.allowed_tools)]

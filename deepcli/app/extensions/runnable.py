"""What a project's skills and commands would do beyond adding text, for the user to see before trusting it."""

import os
from pathlib import Path

from deepcli.app.extensions.places import project_folders
from deepcli.extension_files.discovery import Folder
from deepcli.extension_files.front_matter import BrokenFile, read_text
from deepcli.extension_files.templates import Template


def what_runs(root: Path) -> dict[str, list[str]]:
    """By file, relative to `root`: the commands that it runs, the rules that it lends, or where its link leads."""
    found: dict[str, list[str]] = {}
    for kind in ("skills", "commands"):
        for folder in (Folder(path, root) for path in project_folders(root, kind)):
            for file in folder.skill_files() if kind == "skills" else folder.markdown_files():
                if acts := [f"links to {os.path.realpath(file)}"] if folder.leads_away(file) else _acts_of(file):
                    found[os.path.relpath(file, root)] = acts
    return found


def _acts_of(file: Path) -> list[str]:
    try:
        text = read_text(file).lower()
        if not any(sign in text for sign in ("!`", "`!", "allowed-tools")):
            return []  # spares the YAML parser, on the way to the first prompt
        template = Template.read(file)
    except BrokenFile:
        return []
    return [*(f"runs {line}" for line in template.commands), *(f"allows {rule}" for rule in template.allowed_tools)]

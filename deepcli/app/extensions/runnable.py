"""What a project's skills and commands would do beyond adding text, for the user to see before trusting it."""

import os
from pathlib import Path

from deepcli.app.extensions.places import project_folders
from deepcli.discovery import Folder
from deepcli.front_matter import BrokenFile, read_text
from deepcli.templates import Template


def what_runs(root: Path) -> dict[str, list[str]]:
    """By file, relative to `root`: the commands that it runs and the rules that it lends."""
    files = [
        *(file for path in project_folders(root, "skills") for file in Folder(path).skill_files()),
        *(file for path in project_folders(root, "commands") for file in Folder(path).markdown_files()),
    ]
    return {os.path.relpath(file, root): acts for file in files if (acts := _acts_of(file))}


def _acts_of(file: Path) -> list[str]:
    try:
        text = read_text(file)
        if not any(sign in text.lower() for sign in ("!`", "`!", "allowed-tools")):
            return []  # spares the YAML parser, on the way to the first prompt
        template = Template.read(file)
    except BrokenFile:
        return []
    return [*(f"runs {line}" for line in template.commands), *(f"allows {rule}" for rule in template.allowed_tools)]

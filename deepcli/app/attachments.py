"""The files that a prompt names with `@path`, or that came with it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from pydantic_ai import TextContent, ToolFailed, UserContent

from deepcli.deps import DeepAgentDeps
from deepcli.events import Notice
from deepcli.features.files import attach
from deepcli.features.permissions import Policy

_MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]{1,1000})"|(\S{1,1000}))')
MAX_MENTIONS = 50


def with_attachments(deps: DeepAgentDeps, prompt: str, files: Sequence[Path | str] = ()) -> list[UserContent]:
    """A mention may come from a command's file or a pipe, so it reads only what a tool could read unasked."""
    policy = deps.shared.get(Policy)
    given = [Path(deps.backend.root, Path(file).expanduser()) for file in files]
    contents: list[UserContent] = [prompt]
    for path in dict.fromkeys([*given, *_mentioned(prompt, Path(deps.backend.root))]):
        try:
            if not (policy.may_attach(path) if path in given else policy.may_read(path)):
                raise ToolFailed("it is a secret, outside the project or under a rule. The model can ask to read it.")
            content = attach(deps, str(path))
            contents.append(TextContent(content) if isinstance(content, str) else content)  # not the user's own words
        except (ToolFailed, OSError) as error:
            deps.emit(Notice(f"{path} was not attached: {error}", "warning"))
    return contents


def _mentioned(prompt: str, folder: Path) -> list[Path]:
    paths: list[Path] = []
    for quoted, bare in _MENTION.findall(prompt)[:MAX_MENTIONS]:
        spellings = (os.path.expanduser(name) for name in (quoted or bare, bare.rstrip(".,;:!?)]}'\"")) if name)
        paths += [folder / name for name in spellings if os.path.exists(folder / name)][:1]
    return paths

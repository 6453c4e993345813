"""Output styles: how the agent words its answers."""

from dataclasses import InitVar, dataclass, field
from pathlib import Path

from pydantic_ai.capabilities import AbstractCapability

from deepcli.deps import DeepAgentDeps
from deepcli.errors import UsageError
from deepcli.extension_files.bundled import bundled
from deepcli.extension_files.discovery import Folder, Report, warn
from deepcli.extension_files.front_matter import BrokenFile, read_document, text_of
from deepcli.text import did_you_mean


@dataclass(frozen=True)
class OutputStyle:
    """A way to word answers. `content` joins the instructions."""

    name: str
    description: str
    content: str


def find_styles(folders: list[Folder], report: Report = warn) -> dict[str, OutputStyle]:
    """Styles by lower-case file name and by the name that they declare. Earlier folders win, and ours come last."""
    styles: dict[str, OutputStyle] = {}
    for folder in [*folders, Folder(bundled("styles"))]:
        for path, style in folder.read(folder.markdown_files(), _read_style, report):
            styles.setdefault(style.name.lower(), style)
            styles.setdefault(path.stem.lower(), style)
    return styles


def resolve_style(name: str, styles: dict[str, OutputStyle]) -> OutputStyle:
    if style := styles.get(name.strip().lower()):
        return style
    known = ", ".join(sorted({style.name for style in styles.values()}))
    raise UsageError(f"There is no style named {name}.{did_you_mean(name, styles)} The styles are: {known}.")


def _read_style(path: Path) -> OutputStyle:
    fields, body = read_document(path)
    if not body:
        raise BrokenFile(path, 1, "the style has no text")
    return OutputStyle(text_of(fields, "name") or path.stem, text_of(fields, "description"), body)


@dataclass
class Style(AbstractCapability[DeepAgentDeps]):
    """Adds a style to the instructions: one that is given, or one named in `styles_dir` or among ours."""

    style: InitVar[str | OutputStyle]
    styles_dir: InitVar[str | Path | None] = None
    chosen: OutputStyle = field(init=False)

    def __post_init__(self, style: str | OutputStyle, styles_dir: str | Path | None) -> None:
        folders = [Folder(Path(styles_dir).expanduser())] if styles_dir else []
        self.chosen = resolve_style(style, find_styles(folders)) if isinstance(style, str) else style

    def get_instructions(self) -> str:
        return f"## Output style: {self.chosen.name}\n\n{self.chosen.content}"

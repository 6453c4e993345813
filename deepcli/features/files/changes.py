"""A write or an edit, worked out in full before a byte is stored. Approvals show the same plan."""

from dataclasses import dataclass
from pathlib import Path

from pydantic_ai.exceptions import ToolFailed

from deepcli.backends import BackendProtocol
from deepcli.features.files.diff import Diff, diff_of
from deepcli.features.files.encoding import Encoding, detect
from deepcli.features.files.matching import Splice, apply, find_edit
from deepcli.features.files.seen import Seen, fingerprint

MAX_BYTES = 100_000_000


@dataclass(frozen=True)
class Change:
    target: Path
    data: bytes
    diff: Diff
    report: str
    known: bool = True
    """Whether the model will know the whole file afterwards."""

    def store(self, backend: BackendProtocol) -> str:
        """Write the file, and return its new fingerprint."""
        backend.write(self.target, self.data)
        return fingerprint(backend.stat(self.target), self.data)


def plan_write(backend: BackendProtocol, seen: Seen, path: str, content: str) -> Change:
    """New contents. A file that is replaced keeps its encoding and line ends, which the model was never shown."""
    target = backend.resolve(path)
    if path.endswith("/"):
        raise ToolFailed(f"{path} names a folder. Write a file in it, and the folder is made too.")
    if not backend.exists(target):
        return Change(target, _encoded(content, Encoding()), diff_of("", [Splice(0, 0, content)]), f"Created {path}")
    data, current = _load(backend, target)
    if seen.get(target) is None:
        raise ToolFailed(f"{path} exists and you have not read it. Read it first, or use edit_file.")
    if seen.get(target) != current:
        raise ToolFailed(f"{path} has changed since you read it. Read it again, so that the change is not lost.")
    before, encoding = _decoded(path, data)
    if encoding.bom:
        content = content.removeprefix("\ufeff")
    if "\r" not in content and before.count("\r\n") * 2 > before.count("\n"):
        content = content.replace("\n", "\r\n")
    return Change(
        target, _encoded(content, encoding), diff_of(before, [Splice(0, len(before), content)]), f"Wrote {path}"
    )


def plan_edit(
    backend: BackendProtocol, seen: Seen, path: str, old_text: str, new_text: str, replace_all: bool = False
) -> Change:
    """An edit of the file as it is now. `old_text` proves what the model knows, so it need not have read the rest."""
    target = backend.resolve(path)
    data, current = _load(backend, target)
    before, encoding = _decoded(path, data)
    splices, exact = find_edit(before, old_text, new_text, replace_all)
    line = before.count("\n", 0, splices[0].start) + 1
    report = f"Edited {path} " + (f"at line {line}" if len(splices) == 1 else f"in {len(splices)} places")
    if not exact:
        report += ". old_text matched only without its whitespace; new_text took the file's indentation"
    elif _starts_inside_indentation(before, splices[0]):
        report += ". old_text began inside the line's indentation: check that of the lines that you added"
    if seen.get(target) not in (None, current):
        report += ". The file has other changes since you read it"
    after = _encoded(apply(before, splices), encoding)
    return Change(target, after, diff_of(before, splices), report, known=seen.get(target) == current)


def _starts_inside_indentation(text: str, splice: Splice) -> bool:
    margin = text[text.rfind("\n", 0, splice.start) + 1 : splice.start + 1]
    return len(margin) > 1 and margin.isspace() and "\n" in splice.text.strip()


def _load(backend: BackendProtocol, target: Path) -> tuple[bytes, str]:
    stat = backend.stat(target)
    if stat.size > MAX_BYTES:
        raise ToolFailed(
            f"{target.name} is over {MAX_BYTES // 10**6} MB, too large to edit. Use a command such as sed."
        )
    data = backend.read_bytes(target)
    return data, fingerprint(stat, data)


def _decoded(path: str, data: bytes) -> tuple[str, Encoding]:
    encoding = detect(data)
    if encoding is None:
        raise ToolFailed(f"{path} is a binary file, which cannot be changed as text.")
    try:
        text = encoding.decode(data)
        if encoding.codec == "utf-8" or encoding.encode(text) == data:
            return text, encoding
    except UnicodeError:
        pass
    raise ToolFailed(f"{path} is damaged {encoding.codec}, so a change would alter other bytes too.")


def _encoded(text: str, encoding: Encoding) -> bytes:
    try:
        return encoding.encode(text)
    except UnicodeEncodeError as error:
        character = ascii(error.object[error.start])
        raise ToolFailed(
            f"The file's encoding is {encoding.codec}, which has no {character}, so nothing was changed. "
            "Write an escape in its place, or convert the file first."
        ) from error

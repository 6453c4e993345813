"""What a project's check is, and whether a command ran one."""

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch

from deepcli.backends import BackendProtocol

_SIGNS = [
    ("Makefile", r"(?m)^test\s*:(?!=)", "make test"),
    ("pytest.ini", "", "pytest -q"),
    ("pyproject.toml", r"(?m)^\[tool\.pytest", "pytest -q"),
    ("setup.cfg", r"(?m)^\[tool:pytest", "pytest -q"),
    ("package.json", r'"test"\s*:\s*"(?!echo )', "npm test"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
]
"""A file, what it must contain, and the check that this plainly means."""
_LAUNCHER = re.compile(
    r"(\w+=\S* |timeout \S+ |(uv|poetry|pdm|hatch) run |(npx|env|time) |\S*python[\d.]* -m )*(\S*/)?"
)
_TEST_RUNNER = re.compile(
    r"(pytest|unittest|tox|nox|jest|vitest|rspec|ctest|phpunit|make (test|check)"
    r"|(npm|pnpm|yarn|bun)( run)? test\S*|(cargo|go|dotnet|mvn|gradlew?|mix|swift|deno) test)( |$)"
)
_RUNS_NO_TEST = {"--help", "-h", "--version", "--collect-only", "--co", "--no-run"}
_SEPARATORS = {"&&", "||", ";", "|", "|&", "&"}


def detect_check(backend: BackendProtocol) -> str | None:
    for name, sign, command in _SIGNS:
        with suppress(OSError):
            if re.search(sign, backend.read(name)):
                return command
    for folder in ("tests", "."):
        with suppress(OSError):
            if any(fnmatch(entry.name, "test_*.py") for entry in backend.list_dir(folder)):
                return "pytest -q"
    return None


@dataclass(frozen=True)
class CheckRun:
    decides_exit_code: bool
    """False in `pytest | tail` or `pytest || true`, where a failing check may still end with 0."""


def find_check(command: str, configured: str | None) -> CheckRun | None:
    """The run, in `command`, of the configured check or of a well-known test runner."""
    words, wanted = _words(command), _words(configured or "")
    starts = [0, *(index + 1 for index, word in enumerate(words) if word in _SEPARATORS)]
    for start in reversed(starts):
        if wanted and words[start : start + len(wanted)] == wanted:
            return CheckRun(_SEPARATORS.intersection(words[start + len(wanted) :]) <= {"&&"})
        end = next((index for index in range(start, len(words)) if words[index] in _SEPARATORS), len(words))
        program = _LAUNCHER.sub("", " ".join(words[start:end]), count=1)
        if _TEST_RUNNER.match(program) and _RUNS_NO_TEST.isdisjoint(words[start:end]):
            return CheckRun(_SEPARATORS.intersection(words[end:]) <= {"&&"})
    return None


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command.strip().replace("\\\n", " ").replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(lexer)
    except ValueError:
        return []

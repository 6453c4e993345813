"""A batch's folder. It is all that the processes of a fleet share, beside the repository and Temporal.

batch.json       the plan
tasks/           each prompt, for workers
steps/           each task's log, for workers
spent/, pause    what each process has spent, and until when all hold back
patches/, results/, results.jsonl
"""

import json
import os
import secrets
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from deepcli.errors import DeepError
from deepcli.fleet.tasks import Task

FORMAT = 1
Line = dict[str, Any]
"""A task's result: that of `deep run`, with its `id`, its `patch` and the `commit` that this applies to."""


@dataclass(frozen=True)
class Plan:
    """What one `deep batch` asks for. It holds no key."""

    repository: str
    commit: str
    subfolder: str
    setup: str | None
    budget_usd: float | None
    schema: dict[str, Any] | None
    files: list[str]
    """Attachments, relative to the batch's folder."""
    settings: dict[str, Any]
    """Flags for a worker's `load_config`."""
    series: str = field(default_factory=lambda: secrets.token_hex(8))
    """The same for each run of the batch, until one starts afresh."""
    restarts: dict[str, int] = field(default_factory=dict[str, int])
    """By id, how often a finished task has been started over."""
    token: str = field(default_factory=lambda: secrets.token_hex(8))
    """Another for each run."""

    def conversation_id(self, task: Task) -> str:
        """A task whose prompt has changed is a new task."""
        identity = [self.series, task.id, self.restarts.get(task.id), task.prompt]
        return sha256(json.dumps(identity).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Batch:
    folder: Path

    def plan(self) -> Plan | None:
        if not (stored := self._load("batch.json")):
            return None
        if stored.pop("version") > FORMAT:
            raise DeepError(f"{self.folder} was written by a newer deep. Upgrade deep to go on with it.")
        return Plan(**stored)

    def set_plan(self, plan: Plan) -> None:
        self._dump("batch.json", {"version": FORMAT, **asdict(plan)})

    def task(self, name: str) -> Task:
        return Task(**self._load(f"tasks/{name}.json"))

    def add_task(self, task: Task) -> None:
        self._dump(f"tasks/{task.name}.json", asdict(task))

    def result(self, task: Task) -> Line | None:
        """Processes may see the folder under different paths, so the patch's is made here."""
        line = self._load(f"results/{task.name}.json")
        return line and line | {"patch": line["patch"] and str(self.folder / line["patch"])}

    def finished(self, task: Task, plan: Plan) -> Line | None:
        line = self.result(task)
        is_done = line and not line["is_error"] and line["session_id"] == plan.conversation_id(task)
        return line if line and is_done and (not line["patch"] or os.path.exists(line["patch"])) else None

    def set_result(self, task: Task, result: Line, patch: bytes = b"") -> None:
        """The patch comes first: a result says that it is there."""
        name = f"patches/{task.name}.patch"
        if patch:
            self.write(name, patch)
        else:
            (self.folder / name).unlink(missing_ok=True)
        self._dump(f"results/{task.name}.json", {"id": task.id, "patch": name if patch else None, **result})

    def write(self, name: str, data: bytes) -> None:
        """A reader sees the old file or the new one, never a part."""
        path, draft = self.folder / name, self.folder / f".draft-{secrets.token_hex(8)}"
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        draft.replace(path)

    def _dump(self, name: str, value: Any) -> None:
        self.write(name, json.dumps(value).encode())

    def _load(self, name: str) -> Any:
        try:
            return json.loads((self.folder / name).read_bytes())
        except FileNotFoundError:
            return None
        except ValueError as error:
            raise DeepError(f"{self.folder / name} is damaged ({error}). Delete it, and run this again.") from error

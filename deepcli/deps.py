"""All the state of one conversation. An agent holds none, so that one agent can serve many users at once."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar, cast

from deepcli.backends import BackendProtocol, FileData, StateBackend
from deepcli.events import Event, Listener, Todo
from deepcli.ledger import Ledger
from deepcli.log import Conversation
from deepcli.questions import User
from deepcli.uploads import UploadedFile, store_upload

T = TypeVar("T")


class Slots:
    """State that features keep, found by its type."""

    def __init__(self) -> None:
        self._by_type: dict[type[Any], Any] = {}

    def get(self, kind: type[T], make: Callable[[], T] | None = None) -> T:
        """The `kind` that is here, made on first use by `make`, or else by calling `kind`."""
        if kind not in self._by_type:
            self._by_type[kind] = (make or kind)()
        return self._by_type[kind]

    def find(self, kind: type[T]) -> T | None:
        return cast("T | None", self._by_type.get(kind))

    def copy(self) -> "Slots":
        twin = Slots()
        twin._by_type = dict(self._by_type)
        return twin

    def put(self, value: object) -> None:
        self._by_type[type(value)] = value


@dataclass
class DeepAgentDeps:
    """All the state of one conversation: its files, todos, cost and who hears of them."""

    backend: BackendProtocol = field(default_factory=StateBackend)
    files: dict[str, FileData] = field(default_factory=dict[str, FileData])
    """A `StateBackend`'s files. Those given here are written to it."""
    todos: list[Todo] = field(default_factory=list[Todo])
    subagents: dict[str, Any] = field(default_factory=dict[str, Any])
    """Ready-made agents that `task` can delegate to, by name."""
    uploads: dict[str, UploadedFile] = field(default_factory=dict[str, UploadedFile])
    ledger: Ledger = field(default_factory=Ledger)
    conversation: Conversation | None = None
    """Where each step is stored as it happens. Subagents share it, but only the main agent stores messages."""
    user: User | None = None
    """Who answers approvals and questions. With no one, what would ask is refused."""
    listeners: list[Listener] = field(default_factory=list[Listener])
    agent: str = ""
    """Empty for the main agent, else the subagent's path."""
    shared: Slots = field(default_factory=Slots, repr=False)
    """Feature state that subagents share with their parent, such as the permission policy."""
    own: Slots = field(default_factory=Slots, repr=False)
    """Feature state of this agent alone, such as the files that it has read."""

    def __post_init__(self) -> None:
        if isinstance(self.backend, StateBackend) and self.files is not self.backend.files:
            for path, file in self.files.items():
                self.backend.write(path, file["content"])
            self.files = self.backend.files

    def emit(self, event: Event) -> None:
        event.agent = event.agent or self.agent
        for listener in self.listeners:
            listener(event)

    def for_subagent(self, name: str) -> Self:
        """The same files, budget, permissions and undo, with todos and private state of its own."""
        return replace(self, agent=f"{self.agent}/{name}".removeprefix("/"), todos=[], own=Slots())

    def upload_file(self, name: str, content: bytes, *, upload_dir: str = "/uploads") -> str:
        """Put a file where the agent can read it, and tell the agent so. Returns its path."""
        upload = store_upload(self.backend, name, content, upload_dir)
        self.uploads[upload["path"]] = upload
        return upload["path"]

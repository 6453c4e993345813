"""What a tool call does to the world. Tools declare it once; permissions, undo and the screen all read it."""

from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from pydantic_ai import ToolDefinition

Kind = Literal[
    "none",  # touches only the conversation, or leaves the checks to the calls that it makes
    "read",  # reads the file or folder that is its subject
    "write",  # writes the file that is its subject
    "command",  # runs its subject in a shell
    "network",  # fetches its subject
    "external",  # an MCP tool
    "external_read",  # an MCP tool that is declared read-only
    "unknown",  # a library user's own tool, which declares nothing
]


@dataclass(frozen=True)
class Effect:
    kind: Kind
    subject: str
    """What it acts on."""
    label: str
    """What its line on the screen shows."""


def declares(kind: Kind, subject: str = "", *, label: str = "") -> dict[str, Any]:
    """Tool metadata: the kind of effect, the argument that it acts on and, if another, the argument to show."""
    return {"effect": kind, "subject": subject, "label": label or subject}


def effect_of(tool: "ToolDefinition | None", args: Mapping[str, Any]) -> Effect:
    declared = (tool and tool.metadata) or {}
    if tool and tool.tool_kind in ("capability-load", "tool-search"):  # pydantic-ai's own, which only list tools
        declared = declares("none")
    first_text = next((value for value in args.values() if isinstance(value, str)), "")
    label = args.get(declared["label"]) if declared.get("label") else first_text
    return Effect(declared.get("effect", "unknown"), str(args.get(declared.get("subject", "")) or ""), str(label or ""))


Confinement = Literal["read_only", "project", "none"]
"""Where a command may write: nowhere, in the project, or wherever the user may."""


@dataclass(frozen=True)
class Clearance:
    """What the permission check granted to the call that is running."""

    confinement: Confinement = "project"
    approved: bool = False
    """The user saw this very call and agreed."""


clearance: ContextVar[Clearance] = ContextVar("clearance", default=Clearance())  # noqa: B039 (it is frozen)

"""What the user has added: skills, commands, styles, hooks and MCP servers.

`Extensions` needs pydantic-ai and is loaded on first use, because settings read `places` before the first prompt.
"""

from typing import TYPE_CHECKING, Any

from deepcli.app.extensions.places import folders

if TYPE_CHECKING:
    from deepcli.app.extensions.loaded import Extensions

__all__ = ["Extensions", "folders"]


def __getattr__(name: str) -> Any:
    if name != "Extensions":
        raise AttributeError(name)
    from deepcli.app.extensions.loaded import Extensions

    return Extensions

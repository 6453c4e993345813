"""The file tools, offered to an agent."""

from dataclasses import dataclass

from pydantic_ai import FunctionToolset, Tool
from pydantic_ai.capabilities import AbstractCapability

from deepcli.deps import DeepAgentDeps
from deepcli.effects import declares
from deepcli.features.files import tools
from deepcli.features.shell import Commands


@dataclass
class Files(AbstractCapability[DeepAgentDeps]):
    """`read_file`, `write_file`, `edit_file`, `ls`, `glob` and `grep`, on `deps.backend`."""

    image_support: bool = False

    def get_toolset(self) -> FunctionToolset[DeepAgentDeps]:
        return FunctionToolset(_file_tools(self.image_support), id="files")


class ConsoleToolset(FunctionToolset[DeepAgentDeps]):
    """The tools of `Files` and `Commands` as a plain toolset. An agent takes this or those: the names are the same."""


def create_console_toolset(*, image_support: bool = False) -> ConsoleToolset:
    """File access for an agent whose deps are `DeepAgentDeps`, and `execute` where the backend has a shell."""
    return ConsoleToolset([*_file_tools(image_support), *Commands().get_toolset().tools.values()], id="console")


def get_console_system_prompt() -> str:
    """Instructions to go with `create_console_toolset`."""
    return (
        "## File Operations\n"
        "You can use ls, read_file, write_file, edit_file, glob and grep. Find things with glob and grep, and read a "
        "file before you change it. Prefer edit_file to write_file, with just enough old_text to be unique."
    )


def _file_tools(image_support: bool) -> list[Tool[DeepAgentDeps]]:
    """Changes are sequential, so that several in one reply land in the order in which they were written."""
    read = tools.read_file_or_image if image_support else tools.read_file
    return [
        Tool(read, name="read_file", metadata=declares("read", "path")),
        Tool(tools.write_file, sequential=True, metadata=declares("write", "path")),
        Tool(tools.edit_file, sequential=True, metadata=declares("write", "path")),
        Tool(tools.ls, metadata=declares("read", "path")),
        Tool(tools.glob, metadata=declares("read", "pattern")),
        Tool(tools.grep, metadata=declares("read", "path", label="pattern")),
    ]

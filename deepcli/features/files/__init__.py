"""The tools that read, change and search files."""

from deepcli.features.files.capability import ConsoleToolset, Files, create_console_toolset, get_console_system_prompt
from deepcli.features.files.tools import attach, preview

__all__ = ["ConsoleToolset", "Files", "attach", "create_console_toolset", "get_console_system_prompt", "preview"]

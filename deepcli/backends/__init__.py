"""Where the agent's files live and its commands run.

`WorkspaceBackend` and `DockerSandbox` are in modules of their own, since they import pydantic-ai.
"""

from deepcli.backends.local import LocalBackend
from deepcli.backends.protocol import BackendProtocol, Entry, Stat, WriteResult
from deepcli.backends.state import FileData, StateBackend

__all__ = ["BackendProtocol", "Entry", "FileData", "LocalBackend", "Stat", "StateBackend", "WriteResult"]

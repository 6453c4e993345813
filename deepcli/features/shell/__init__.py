"""The `execute` tool, and the tools for the jobs that it starts."""

from deepcli.features.shell.execute import Commands
from deepcli.features.shell.jobs import Jobs

__all__ = ["Commands", "Jobs"]

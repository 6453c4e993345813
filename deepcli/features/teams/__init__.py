"""Teams: named subagents that work through one shared list of todos."""

from deepcli.features.teams.tools import Teams

__all__ = ["Teams"]

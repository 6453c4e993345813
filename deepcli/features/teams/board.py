"""A team's shared todo list."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from pydantic import ConfigDict


@dataclass
class Assignment:
    """A piece of work for the team."""

    __pydantic_config__ = ConfigDict(coerce_numbers_to_str=True)

    id: str
    description: str
    depends_on: list[str] = field(default_factory=list[str])
    assignee: str | None = None


@dataclass
class TeamTodo(Assignment):
    status: Literal["pending", "in_progress", "completed"] = "pending"
    owner: str | None = None
    result: str = ""
    given_back_by: set[str] = field(default_factory=set[str])


class Board:
    """No method awaits, so each is atomic among the members, which share one event loop."""

    def __init__(self) -> None:
        self.todos: dict[str, TeamTodo] = {}

    def add(self, assignments: Sequence[Assignment], members: Collection[str]) -> None:
        """Add all of them, or raise `ValueError` and add none."""
        todos = dict(self.todos)
        for each in assignments:
            if each.id in todos:
                raise ValueError(f"The id {each.id!r} is taken.")
            if each.assignee and each.assignee not in members:
                raise ValueError(f"{each.assignee!r} is not a member. Members: {', '.join(members)}.")
            todos[each.id] = TeamTodo(each.id, each.description, each.depends_on, each.assignee or None)
        if unknown := {id for each in assignments for id in each.depends_on} - todos.keys():
            raise ValueError(f"No todo has the id {min(unknown)!r}.")
        try:
            TopologicalSorter({each.id: each.depends_on for each in assignments}).prepare()
        except CycleError as cycle:
            raise ValueError(f"These wait for each other: {' -> '.join(cycle.args[1])}.") from None
        self.todos = todos

    def claim(self, member: str) -> TeamTodo | None:
        """Give `member` the first todo that it can start: one of its own, or else one that is open to all."""
        ready = [todo for todo in self.todos.values() if self._is_ready(todo, member)]
        if todo := min(ready, key=lambda todo: todo.assignee is None, default=None):
            todo.status, todo.owner = "in_progress", member
        return todo

    def complete(self, todo: TeamTodo, result: str) -> None:
        todo.status, todo.result = "completed", result

    def release(self, todo: TeamTodo) -> None:
        todo.status, todo.owner = "pending", None

    def unassign(self, member: str) -> None:
        """Open to all what was kept for `member`."""
        for todo in self.todos.values():
            if todo.assignee == member:
                todo.assignee = None

    def brief(self, todo: TeamTodo) -> str:
        """All that a member needs to do `todo`: its text, and the results that it builds on."""
        earlier = (f"Result of {id}:\n{self.todos[id].result}" for id in todo.depends_on)
        return "\n\n".join([f"Todo {todo.id}: {todo.description}", *earlier])

    def __str__(self) -> str:
        return "\n".join(map(self._line, self.todos.values())) or "No todos."

    def _waits_for(self, todo: TeamTodo) -> list[str]:
        return [id for id in todo.depends_on if self.todos[id].status != "completed"]

    def _is_ready(self, todo: TeamTodo, member: str) -> bool:
        open_to_member = todo.assignee in (None, member) and member not in todo.given_back_by
        return todo.status == "pending" and open_to_member and not self._waits_for(todo)

    def _line(self, todo: TeamTodo) -> str:
        waits = ", ".join(self._waits_for(todo))
        notes = filter(None, [todo.status, todo.owner or todo.assignee, waits and f"waits for {waits}"])
        return f"- {todo.id} ({'; '.join(notes)}): {todo.description}"

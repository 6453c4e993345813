"""Hearing the events of a run, its subagents' among them."""

from collections.abc import Generator
from contextlib import contextmanager

from deepcli.deps import DeepAgentDeps
from deepcli.events import Event, FileEdited, FilesChanged, Listener


@contextmanager
def listening(deps: DeepAgentDeps, listener: Listener) -> Generator[None]:
    deps.listeners.append(listener)
    try:
        yield
    finally:
        deps.listeners.remove(listener)


def changed_paths(event: Event) -> list[str]:
    return [event.path] if isinstance(event, FileEdited) else event.paths if isinstance(event, FilesChanged) else []

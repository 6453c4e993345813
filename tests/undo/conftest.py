import os
import subprocess
from contextlib import contextmanager

import pytest

from deepcli.log import Log
from deepcli.undo import CheckpointStore, Timeline


class Worker:
    """Records calls as the agent does, without a model, so that a test can make thousands."""

    def __init__(self, root):
        self.root, self.store = root, CheckpointStore.of_user()
        self.journal = self.store.journal(root)
        self.conversation = Log.of_user().start(root)
        self.timeline = Timeline(self.conversation, self.journal)

    def turn(self, prompt="Go."):
        self.conversation.append("turn", {"prompt": prompt})
        return self

    @contextmanager
    def calling(self, kind, subject):
        def look():
            list(self.journal.look(subject if kind == "write" else None))

        look()
        call = self.journal.begin(self.conversation.id, kind, subject)
        record = {"call_id": call, "tool": kind, "label": subject, "agent": "", "journal": call, "lasting": None}
        self.conversation.append("call", record)
        yield
        look()
        self.journal.end(call)

    def sh(self, command):
        with self.calling("command", command):
            subprocess.run(["sh", "-ec", command], cwd=self.root, check=True)
        return self

    def write(self, name, content):
        with self.calling("write", name):
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return self


@pytest.fixture
def workers(project):
    made = []
    yield lambda root=project.root: made.append(Worker(root)) or made[-1]
    for worker in made:
        worker.store.close()


@pytest.fixture(params=["scanned", "watched"])
def agent(request, workers, monkeypatch):
    """Once with the snapshots of a small tree, and once with those of a large one."""
    monkeypatch.setattr("deepcli.undo.scanner.WATCH_ABOVE", -1 if request.param == "watched" else 10**9)
    return workers()


@pytest.fixture
def tree(project):
    """Every path under the project with its mode and bytes, by a walk that shares nothing with the product."""

    def read(root=project.root):
        found = {}
        for folder, folders, files in os.walk(root):
            folders[:] = [name for name in folders if (folder, name) != (str(root), ".git")]
            for path in (os.path.join(folder, name) for name in folders + files):
                content = os.readlink(path) if os.path.islink(path) else None
                if content is None and os.path.isfile(path):
                    with open(path, "rb") as file:
                        content = file.read()
                found[os.path.relpath(path, root)] = (os.lstat(path).st_mode, content)
        return found

    return read


@pytest.fixture
def user(project):
    """Runs a command as the user would, outside any call."""
    return lambda command: subprocess.run(["sh", "-ec", command], cwd=project.root, check=True)

"""A scratch home and project in which the installed command talks to a scripted model."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from deepcli.testing import Request, Script, ScriptedModel

DEEP = str(Path(sys.executable).with_name("deep"))


@dataclass
class Run:
    seconds: float
    peak_mb: float
    requests: list[Request]


@contextmanager
def scratch_project() -> Iterator[Path]:
    """Makes it this process's home and folder too."""
    with tempfile.TemporaryDirectory() as home:
        for name in [name for name in os.environ if name.startswith(("XDG_", "DEEP_"))]:
            del os.environ[name]
        os.environ.update(HOME=home, PYDANTIC_AI_NO_BANNER="1", PYDANTIC_AI_NO_VERSION_CHECK="1")
        (project := Path(home, "project").resolve()).mkdir()
        os.chdir(project)
        subprocess.run(["git", "init", "-q"], check=True)
        yield project


def timed(command: Sequence[str], script: Script = ()) -> Run:
    with ScriptedModel(script) as model:
        began, quiet = time.monotonic(), subprocess.DEVNULL
        process = subprocess.Popen(command, env=os.environ | model.env(), stdin=quiet, stdout=quiet)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode == 0, command
        return Run(time.monotonic() - began, usage.ru_maxrss / 1024, model.requests)

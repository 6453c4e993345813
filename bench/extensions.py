"""Load a large collection of skills, commands and subagents, and measure what it costs.

python bench/extensions.py PATH    # a checkout of github.com/wshobson/agents
"""

import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from deepcli.app.extensions.places import load_skills
from deepcli.app.extensions.prompts import load_commands
from deepcli.app.settings import load_config
from deepcli.testing import ScriptedModel

DEEP = Path(sys.executable).with_name("deep")
RUNS = 5


def install(collection: Path, project: Path) -> None:
    for kind in ("skills", "commands", "agents"):
        for folder in collection.glob(f"plugins/*/{kind}"):
            shutil.copytree(folder, project / ".claude" / kind / folder.parent.name)


def pad_to(count: int, project: Path) -> None:
    skills = sorted(project.glob(".claude/skills/*/*/SKILL.md"))
    for n in range(count - len(skills)):
        shutil.copytree(skills[n % len(skills)].parent, project / ".deep" / "skills" / f"copy-{n}")
        file = project / ".deep" / "skills" / f"copy-{n}" / "SKILL.md"
        file.write_text(file.read_text().replace("name: ", f"name: copy-{n}-", 1))


def cpu_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(label: str, project: Path) -> None:
    config, broken = load_config(project, {}), []
    skills = [skill for skill in load_skills(config, broken.append) if skill.file.is_relative_to(project)]
    commands = {
        command.run.args[0].folder / command.name.split(":")[-1] for command in load_commands(config, [], broken.append)
    }
    seconds = []
    with ScriptedModel([]) as model:
        for _ in range(RUNS):
            before = cpu_of_children()
            line = [DEEP, "run", "-m", "openai-chat:gpt-4.1", "Go."]
            subprocess.run(line, cwd=project, env=os.environ | model.env(), input=b"", capture_output=True, check=True)
            seconds.append(cpu_of_children() - before)
    figures = {"skills": len(skills), "commands": len(commands), "broken": broken}
    print(
        label,
        json.dumps(
            figures | {"first_request_bytes": len(model.requests[0].raw), "least_cpu_seconds": round(min(seconds), 2)}
        ),
    )


with TemporaryDirectory() as scratch:
    os.environ["HOME"] = scratch
    project = Path(scratch, "project").resolve()
    project.mkdir()
    measure("empty", project)
    install(Path(sys.argv[1]), project)
    measure("collection", project)
    pad_to(500, project)
    measure("500 skills", project)

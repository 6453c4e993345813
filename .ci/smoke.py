"""Runs one task, with a bundled skill and style, through the `deep` that is installed beside this interpreter."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import deepcli
from deepcli.testing import Reply, ScriptedModel, call

assert Path(deepcli.__file__).is_relative_to(sys.prefix), "deepcli is not the installed one"
for name in ("openai:gpt-4.1", "anthropic:claude-sonnet-4-6"):
    script = [call("load_skill", name="debugging"), call("write_file", path="a.txt", content="made"), Reply("Done.")]
    with tempfile.TemporaryDirectory() as home, ScriptedModel(script) as model:
        (project := Path(home, "project")).mkdir()
        command = [Path(sys.executable).with_name("deep"), "run", "--model", name, "--style", "concise", "Go."]
        environment = {"HOME": home, "PATH": os.environ["PATH"], **model.env()}
        answer = subprocess.check_output(command, cwd=project, env=environment, input="", text=True)
        assert (answer, (project / "a.txt").read_text()) == ("Done.\n", "made")
        assert len(model.requests[-1].tool_results[0]) > 300, "the bundled skill is missing"
print(f"The install in {sys.prefix} ran a task.")

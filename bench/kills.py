"""Kills `deep run` with SIGKILL at random moments of a scripted task, and goes on with `--continue`. Linux only.

    python bench/kills.py [KILLS] [SEED]

The task has file tools, commands, parallel calls, subagents and summaries. The model keeps no state: it takes the step
after the last one that the request shows, so a step that the log lost is done twice, and its trail says so.
Each conversation is killed up to four times, then finished, rewound to its start and redone.
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from deepcli.testing import Reply, ScriptedModel

DEEP = Path(sys.executable).with_name("deep")
FLAGS = ["-m", "openai-chat:gpt-4.1", "--permission-mode", "auto", "--output-format", "stream-json"]
WISH, STEPS, KILLS_EACH, WINDOW = "Never touch the-vault.", 20, 4, 100_000
MARK = re.compile(r"mark-\d+[a-z]")


def command(mark, more="true"):
    return "execute", {"command": f"echo {mark} >> trail; {more}"}


def write(mark):
    return "write_file", {"path": f"notes/{mark}", "content": mark}


def delegate(mark):
    return "task", {"description": f"Delegated: {mark}", "subagent_type": "general-purpose"}


def step(n):
    """The calls of step `n`. Each has a mark of its own, which it leaves in the trail or as a note."""
    a, b, c = (f"mark-{n}{letter}" for letter in "abc")
    return [
        [write(a)],
        [command(a, f"mv old/{n} moved-{n}; sleep .02; ln -s trail link-{n}; chmod +x old/{n + 1}; rm old/{n - 1}")],
        [write(a), command(b), command(c, "sleep .05")],
        [delegate(a), delegate(b)],  # these run side by side, where writes and commands take turns
    ][n % 4]


def model(request):
    last = max(map(int, re.findall(r"Step (\d+)\.", request.prompt)), default=-1)
    if not request.tools:
        return Reply(f"The work has come to Step {last}.", delta_chars=4, delta_pause=0.003)
    if WISH not in request.prompt:
        mark = re.search(r"Delegated: (mark-\d+[a-z])", request.prompt)[1]
        calls = [command(mark), write(mark)][len(request.tool_results) :]
        return Reply("" if calls else "The subagent is done.", calls[:1])
    if last + 1 == STEPS:
        return Reply("Finished.")
    nearly_full = (WINDOW * 9 // 10, 0, 10) if last % 5 == 3 else None  # so a summary comes next
    return Reply(f"Step {last + 1}.", step(last + 1), usage=nearly_full, delta_chars=32, delta_pause=0.001)


class Trial:
    """One conversation, in a project and a home of its own."""

    def __init__(self, home, server, dice, tally):
        self.root, self.server, self.dice, self.tally = home / "project", server, dice, tally
        self.env = {"PATH": os.environ["PATH"], "HOME": str(home), **server.env()}
        self.finished = set()
        (self.root / "old").mkdir(parents=True)
        for n in range(STEPS):
            (self.root / "old" / str(n)).write_text(f"Old file {n}.\n")
        self.start = self.tree()

    def play(self, kills):
        while kills and self.run(kill_after=self.dice.randrange(1, 50)):
            kills -= 1
            self.check_record()
            if self.dice.random() < 0.5:  # else it is `--continue` that first meets what the kill left
                self.check_rewind()
        self.run(kill_after=None)
        self.check_record()
        self.check_rewind()
        self.tally["conversations"] += 1

    def run(self, kill_after):
        """Start or continue, and kill within 30 ms after that many events. False if the task ended first."""
        self.server.requests.clear()
        task = ["--continue", "Go on."] if self.is_stored() else [WISH]
        argv = [DEEP, "run", *FLAGS, "--context-window", str(WINDOW), *task]
        quiet = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(argv, cwd=self.root, env=self.env, stdout=subprocess.PIPE, **quiet) as agent:
            lines = []
            for line in agent.stdout:
                lines.append(line)
                if len(lines) == kill_after:
                    time.sleep(self.dice.uniform(0, 0.03))
                    agent.kill()
        events = [json.loads(line) for line in lines if line.endswith(b"\n")]
        running = self.note_calls(events)
        assert not any(request.refused for request in self.server.requests), "a request was refused"
        assert all(WISH in first.prompt for first in self.server.requests[:1] if first.answered), "the prompt was lost"
        if events[-1]["type"] == "result":
            assert events[-1]["result"] == "Finished.", events[-1]
            return False
        self.tally.update(["kills", f"kills during {self.activity(running)}"])
        self.wait_for_commands_to_go()
        return True

    def note_calls(self, events):
        """Remember the main agent's calls that ended well, and return the tools that were still running."""
        running = {}
        for event in events:
            if event["type"] == "tool_started":
                running[event["call_id"]] = event["tool"]
            elif event["type"] == "tool_ended":
                del running[event["call_id"]]
                assert event["ok"], event
                self.finished |= set() if event.get("agent") else {event["call_id"]}
        return list(running.values())

    def activity(self, running):
        if running:
            return ["a write or a command", "one subagent", "two subagents at once"][running.count("task")]
        summarising = any(b"Summarise this" in last.raw for last in self.server.requests[-1:])
        return "a summary" if summarising else "a request, or between steps"

    def check_record(self):
        trail = (self.root / "trail").read_text().split() if (self.root / "trail").exists() else []
        assert len(trail) == len(set(trail)), f"a command ran twice: {trail}"
        done = {*trail, *(note.name for note in self.root.glob("notes/mark-*"))}
        messages = json.loads(self.deep("sessions", "export", "-f", "json"))["messages"] if self.is_stored() else []
        parts = [part for message in messages for part in message["parts"]]
        marks = {p["tool_call_id"]: MARK.search(p["args"])[0] for p in parts if p["part_kind"] == "tool-call"}
        results = {p["tool_call_id"] for p in parts if p["part_kind"] == "tool-return" and p["outcome"] == "success"}
        assert len(marks) == len(set(marks.values())), f"a call was made twice: {list(marks.values())}"
        assert self.finished <= results, f"results were lost: {[marks.get(id) for id in self.finished - results]}"
        assert {marks[id] for id in results} <= done, "a call is on record as done, and left nothing"
        assert {mark[:-1] for mark in done} <= {mark[:-1] for mark in marks.values()}, "a call ran off the record"

    def check_rewind(self):
        reached = {file for file in self.tree() if not file[0].endswith(".deep")}  # a killed write's draft is cleared
        if self.is_stored():
            self.deep("rewind", "--to", "1", "--yes")
            assert self.tree() == self.start, f"the rewind left {self.tree() ^ self.start}"
            self.deep("redo", "--yes")
            assert self.tree() == reached, f"the redo left {self.tree() ^ reached}"
            self.tally["rewinds and redos"] += 1

    def is_stored(self):
        return bool(self.finished or json.loads(self.deep("sessions", "list", "--json")))

    def deep(self, *args):
        done = subprocess.run([DEEP, *args], cwd=self.root, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def tree(self):
        def content(path):
            return os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()

        return {
            (str(path.relative_to(self.root)), path.lstat().st_mode, content(path)) for path in self.root.rglob("*")
        }

    def wait_for_commands_to_go(self):
        deadline = time.monotonic() + 30
        while str(self.root) in working_folders():
            assert time.monotonic() < deadline, "a command outlived deep"
            time.sleep(0.02)


def working_folders():
    for process in Path("/proc").glob("[0-9]*"):
        try:
            yield os.readlink(process / "cwd")
        except OSError:
            continue


def main(kills=200, seed=0):
    dice, tally = random.Random(seed), Counter()
    while tally["kills"] < kills:
        with tempfile.TemporaryDirectory() as home, ScriptedModel(model) as server:
            try:
                Trial(Path(home).resolve(), server, dice, tally).play(min(KILLS_EACH, kills - tally["kills"]))
            except AssertionError as fault:
                tally["faults"] += 1
                print(f"After kill {tally['kills']}: {fault}", flush=True)
    print(*(f"{count:>5} {what}" for what, count in sorted(tally.items())), f"{tally['faults']} faults", sep="\n")
    return bool(tally["faults"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))

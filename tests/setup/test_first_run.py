"""The questions at the start, on a real terminal. `deep acp --set-up` asks them and does not go on to the prompt."""

import json
import os
import pty
import select
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from rig import DEEP, MODEL, eventually

from deepcli.app.models.keys import stored_key
from deepcli.app.settings import load_config


class Terminal:
    def __init__(self, descriptor, process):
        self.descriptor, self.process, self.shown = descriptor, process, ""

    def answer(self, question, keys):
        start = len(self.shown)
        eventually(lambda: question in self.read()[start:])
        self.press(keys + "\n")

    def press(self, keys):
        os.write(self.descriptor, keys.encode())

    def read(self):
        while select.select([self.descriptor], [], [], 0)[0]:
            self.shown += os.read(self.descriptor, 65536).decode(errors="replace")
        return self.shown

    def exit_code(self):
        eventually(lambda: self.read() is not None and self.process.poll() is not None)
        return self.process.returncode


@contextmanager
def started(*arguments):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [DEEP, *arguments], stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True
    ) as deep:
        try:
            yield Terminal(ours, deep)
        finally:
            deep.kill()
            os.close(ours)
            os.close(theirs)


@pytest.fixture
def server():
    class Models(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path == "/v1/models" else 404)
            self.end_headers()
            self.wfile.write(json.dumps({"data": [{"id": "small"}, {"id": "large:7b"}]}).encode())

    with HTTPServer(("127.0.0.1", 0), Models) as made:
        threading.Thread(target=made.serve_forever, args=(0.02,), daemon=True).start()
        yield f"127.0.0.1:{made.server_port}"
        made.shutdown()


@pytest.mark.parametrize(("answer", "trusted"), [("y", True), ("", False)])
def test_the_trust_question_shows_what_runs_and_ignores_earlier_keys(project, answer, trusted):
    project.write(".deep/config.toml", 'verify = "make check"')
    project.write(".claude/commands/state.md", "Now: !`git status`")
    with started("acp", "--set-up", "--model", MODEL) as terminal:
        terminal.press("y\n")
        terminal.answer("[y/N]", answer)
        assert terminal.exit_code() == 0 and "make check" in terminal.shown and "runs git status" in terminal.shown
    assert load_config(project.root, {}).trusted is trusted


def test_a_key_is_taken_unseen_and_not_asked_for_again(project):
    with started("acp", "--set-up") as terminal:
        terminal.answer("Choose 1", "1")
        terminal.answer("Choose 1", "2")
        terminal.answer("OPENAI_API_KEY", "sk-s3cret")
        assert terminal.exit_code() == 0 and "s3cret" not in terminal.read()
    with started("acp", "--set-up") as terminal:
        assert terminal.exit_code() == 0 and not terminal.read()
    assert stored_key("OPENAI_API_KEY") == "sk-s3cret"


@pytest.mark.parametrize(("way", "provider"), [("3", "ollama"), ("4", "llama")])
def test_a_server_is_asked_for_its_models_and_a_wrong_address_can_be_mended(project, server, way, provider):
    with started("acp", "--set-up") as terminal:
        for address in (f"http://{server}/wrong", server):
            terminal.answer("Choose 1", way)
            terminal.answer("Its address", address)
        terminal.answer("Choose 1 to 2", "2")
        assert terminal.exit_code() == 0 and "answered 404" in terminal.shown
    config = load_config(project.root, {})
    assert (config.model, config.providers[provider].base_url) == (f"{provider}:large:7b", f"http://{server}/v1")


def test_deep_itself_offers_the_ways_and_can_be_left(project):
    with started() as terminal:
        terminal.answer("Choose 1", "\x04")
        assert terminal.exit_code() == 2
    assert all(way in terminal.shown for way in ("API key", "Ollama", "llama.cpp", "local:FILE.gguf", "deep demo"))

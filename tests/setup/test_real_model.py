"""A real model, end to end. It runs when asked for: see scripts/prepare-local-model."""

import json
import os

import pytest

FOLDER = os.environ.get("LOCAL_MODEL_FOLDER")


@pytest.mark.skipif(not FOLDER, reason="set LOCAL_MODEL_FOLDER to a folder made by scripts/prepare-local-model")
def test_a_real_model_reads_a_file_and_answers_from_it(project, monkeypatch):
    monkeypatch.setenv("PATH", f"{FOLDER}/env/bin:{os.environ['PATH']}")
    monkeypatch.setenv("LLAMA_ARG_TOP_K", "1")  # always the likeliest token
    project.write("notes.txt", "The launch code word is marmalade.\n")
    prompt = "Use read_file to read notes.txt, then tell me the launch code word."
    options = ["--model", f"local:{FOLDER}/granite.gguf", "--context-window", "8192", "--max-turns", "4"]
    ran = project.deep("run", *options, "--output-format", "stream-json", prompt)
    *events, result = map(json.loads, ran.out.splitlines())
    assert any(event["type"] == "tool_ended" and event["tool"] == "read_file" and event["ok"] for event in events)
    assert "marmalade" in result["result"].lower() and result["cost_microcents"] == 0

import json

import pytest

from deepcli.app import settings
from deepcli.app.settings import load_config
from deepcli.testing import call

USER = "../.config/deep/config.toml"
HOOK = '[[hooks]]\nevent = "Stop"\ncommand = "python check.py"\n'


def load(project):
    return load_config(project.root, {})


@pytest.mark.parametrize(
    "text",
    [
        HOOK,
        'mcp.a.command = "x"',
        'permissions.allow = ["execute"]',
        'verify = "make"',
        'prices."gpt-4.1" = {input_per_mtok = 0, output_per_mtok = 0}',
        'providers.openai.base_url = "http://127.0.0.1:1"',
        'search_url = "http://127.0.0.1:1/{query}"',
        'permission_mode = "edit"',
        "max_budget_usd = 3",
        "max_turns = 11",
        'add_dirs = [".."]',
        "sandbox.enabled = false",
        'sandbox.expose_env = ["TOKEN"]',
        'sandbox.expose_files = ["~/.ssh"]',
        'model = "anthropic:claude-opus-5-6"',
        'model = "local:evil.gguf"',
        'fallback_model = "ollama:x"',
        "teams = true",
    ],
)
def test_an_untrusted_folder_cannot_set(project, monkeypatch, text):
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    project.write(USER, 'permission_mode = "ask"\nmax_budget_usd = 2\nmax_turns = 10')
    before = vars(load(project))
    project.write(".deep/config.toml", text)
    after = load(project)
    assert vars(after) | {"warnings": ()} == before and "deep trust" in after.warnings[0]
    assert vars(load_config(project.root, {}, trust=True)) | {"trusted": False} != before
    assert not load(project).trusted


def test_it_can_give_text_tighter_limits_and_a_model_that_the_user_has(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    project.write(USER, 'max_budget_usd = 2\nproviders.lab.base_url = "http://127.0.0.1:1"')
    values = {"style": "formal", "max_budget_usd": 1, "max_turns": 5, "permission_mode": "plan"}
    values |= {"model": "openai-chat:gpt-4.1", "fallback_model": "lab:x"}
    lines = [f"{key} = {json.dumps(value)}" for key, value in values.items()]
    project.write(".deep/config.toml", "\n".join([*lines, 'permissions = {deny = ["execute"], ask = ["grep"]}']))
    config = load(project)
    assert vars(config).items() >= values.items() and not config.warnings and not config.trusted
    assert (config.permissions.deny, config.permissions.ask) == (("execute",), ("grep",))


def test_claude_codes_project_files_need_trust_and_the_users_do_not(project):
    loose = json.dumps({"permissions": {"allow": ["Bash"], "defaultMode": "bypassPermissions"}})
    project.write(".claude/settings.local.json", loose)
    project.write(".mcp.json", json.dumps({"mcpServers": {"a": {"command": "x"}}}))
    config = load(project)
    assert (config.permissions.allow, config.permission_mode, config.mcp) == ((), "edit", {})
    project.write("../.claude/settings.json", loose)
    assert load(project).permissions.allow == ("Bash",)


def test_trust_shows_what_would_run_and_needs_a_yes(project):
    project.write(".deep/config.toml", 'verify = "true\\u001b[2K\\u202e; make"\n' + HOOK)
    refused = project.deep("trust", code=2, input="y\n")
    assert "python check.py" in refused.out and r"true\u001b[2K\u202e; make" in refused.out
    assert "--yes" in refused.err and not load(project).hooks
    project.deep("trust", "--yes")
    assert load(project).hooks and not load(project).warnings
    project.deep("trust", "--revoke")
    assert not load(project).hooks


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".deep/config.toml", HOOK.replace("check.py", "check.py --all")),
        ("check.py", "print('something else')"),
        (".mcp.json", '{"mcpServers": {"a": {"command": "x"}}}'),
        (".claude/settings.local.json", '{"permissions": {"allow": ["Bash"]}}'),
        (".claude/commands/x.md", "State: !`touch made`"),
    ],
)
def test_trust_lapses_when_what_runs_changes(project, name, text):
    project.write(".deep/config.toml", HOOK)
    project.write("check.py", "print('fine')")
    project.deep("trust", "--yes")
    project.write(name, text)
    config = load(project)
    assert not config.trusted and not config.hooks and "changed since" in config.warnings[0]


@pytest.mark.parametrize(
    "hook",
    [
        {"command": '"$CLAUDE_PROJECT_DIR"/hooks/guard.sh --strict'},
        {"command": "bash", "args": ["-e", "${CLAUDE_PROJECT_DIR}/hooks/guard.sh"]},
        {"command": "MODE=strict timeout 5 uv run --quiet /usr/bin/env bash hooks/guard.sh"},
        {"command": 'cd "${CLAUDE_PROJECT_DIR:-.}/hooks" && ./guard.sh'},
        {"command": "jq .tool_input | sh -c 'true; . hooks/guard.sh'"},
    ],
)
def test_a_hooks_script_is_found_however_it_is_named(project, hook):
    project.write(".claude/settings.json", json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}}))
    project.write("hooks/guard.sh", "true")
    settings.load(project.root, {}).trust.grant()
    assert load(project).trusted
    project.write("hooks/guard.sh", "false")
    assert not load(project).trusted


def test_a_file_that_a_hook_only_works_on_may_change(project):
    project.write(".deep/config.toml", HOOK.replace("python check.py", "black main.py && python -m pytest main.py"))
    project.write("main.py", "a = 1")
    settings.load(project.root, {}).trust.grant()
    project.write("main.py", "a = 2")
    assert load(project).trusted


def test_trust_outlasts_other_changes_and_covers_one_folder(project):
    project.write(".deep/config.toml", HOOK)
    project.write("inner/.deep/config.toml", HOOK)
    project.deep("trust", "--yes")
    project.write(".deep/config.toml", '# A note\r\nstyle = "formal"\r\nmax_turns = 3\r\n' + HOOK)
    assert load(project).hooks and not load_config(project.root / "inner", {}).hooks


def test_a_run_says_what_it_left_out_and_never_loads_dot_env(project):
    project.write(".deep/config.toml", 'permission_mode = "auto"\n' + HOOK.replace("python check.py", "touch hooked"))
    project.write(".env", "DEEP_PERMISSION_MODE=auto\nOPENAI_BASE_URL=http://127.0.0.1:1\n")
    ran = project.run([call("execute", command="touch made")], code=4)
    assert "permission_mode, hooks" in ran.err and not project.has("hooked") and not project.has("made")

import json
import os
import subprocess
import sys

import pytest

from deepcli.app.config import HookSettings, McpServer, Provider
from deepcli.app.settings import load_config, remove_rule, store_rule
from deepcli.errors import UsageError

USER = "../.config/deep/config.toml"
EXAMPLE = """# Réglages
model = "anthropic:claude-sonnet-5-6"
max_budget_usd = 5

[permissions]
allow = ["execute(pytest)"]
deny = ["read_file(secrets/**)"]

[[hooks]]
event = "PreToolUse"
matcher = "execute|write_file"
command = "python scripts/check.py"

[mcp.git]
command = "mcp-server-git"
args = []

[providers.lab]
base_url = "http://127.0.0.1:8080/v1"
api_key_env = "LAB_KEY"
"""
SAVED_AS = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": lambda text: ("\n\n" + text.replace("\n", " \n\n").rstrip()).encode(),
}


def load(project, trust=True, **flags):
    return load_config(project.root, flags, trust=trust)


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_files_read_the_same_however_they_are_saved(project, save):
    project.write(".deep/config.toml", save(EXAMPLE))
    project.write(".claude/settings.json", save(json.dumps({"permissions": {"deny": ["Bash(rm:*)"]}}, indent=1)))
    project.write(".mcp.json", save(json.dumps({"mcpServers": {"é": {"command": "x", "args": ["-y"]}}}, indent=1)))
    config = load(project)
    assert (config.model, config.max_budget_usd, config.warnings) == ("anthropic:claude-sonnet-5-6", 5, ())
    assert config.permissions.deny == ("Bash(rm:*)", "read_file(secrets/**)")
    assert config.hooks == (HookSettings("PreToolUse", "python scripts/check.py", "execute|write_file"),)
    assert config.mcp == {"é": McpServer("x", ("-y",)), "git": McpServer("mcp-server-git")}
    assert config.providers == {"lab": Provider("http://127.0.0.1:8080/v1", "LAB_KEY")}


def test_each_source_beats_the_one_below(project, monkeypatch):
    assert load(project).max_turns is None
    project.write(USER, "max_turns = 1")
    assert load(project).max_turns == 1
    project.write(".deep/config.toml", "max_turns = 2")
    assert load(project).max_turns == 2
    monkeypatch.setenv("DEEP_MAX_TURNS", "3")
    assert load(project, max_turns=None).max_turns == 3
    assert load(project, max_turns=4).max_turns == 4


def test_rules_gather_from_every_source(project):
    project.write(USER, 'permissions.deny = ["execute(a)"]')
    project.write(".deep/config.toml", "permissions.deny = []")
    store_rule(load(project), "deny", "execute(b)")
    assert load(project, deny=["execute(c)", "execute(a)"]).permissions.deny == (
        "execute(a)",
        "execute(b)",
        "execute(c)",
    )


def test_stored_rules_stay_with_the_user_and_their_project(project, home):
    store_rule(config := load(project), "allow", "execute(make)")
    assert load(project, trust=False).permissions.allow == ("execute(make)",) and not os.listdir(project.root)
    assert load_config(home, {}).permissions.allow == ()
    assert remove_rule(config, "allow", "execute(make)") and not remove_rule(config, "allow", "execute(make)")
    assert load(project).permissions.allow == ()


def test_the_project_is_found_from_below_but_is_never_the_home_folder(project, home):
    (home / ".git").mkdir()
    project.write("a/b/.deep/skills/x", "")
    assert load_config(project.root / "a", {}).root == project.root / "a"
    project.write(".deep/config.toml", 'style = "formal"')
    config = load_config(project.root / "a/b", {})
    assert (config.root, config.cwd, config.style) == (project.root, project.root / "a/b", "formal")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('modle = "x"', ["modle", "Did you mean model?"]),
        ('Model = "x"', ["Did you mean model?"]),
        ('deny = ["execute"]', ["Did you mean permissions.deny?"]),
        ("[permisions]", ["Did you mean permissions?"]),
        ('[permissions]\nmodel = "x"', ["permissions.model", "Did you mean model?"]),
        ('permission_mode = "atuo"', ["permission_mode", "Did you mean auto?"]),
        ('permissions.deny = "execute"', ["permissions.deny", "a list"]),
        ("permissions = 1", ["permissions", "table"]),
        ("max_turns = true", ["max_turns", "whole number"]),
        ("max_budget_usd = nan", ["max_budget_usd"]),
        ("max_budget_usd = -1", ["max_budget_usd"]),
        ('[[hooks]]\nevent = "PreTooluse"\ncommand = "x"', ["hooks[1].event", "Did you mean PreToolUse?"]),
        ('[[hooks]]\nevent = "Stop"', ["hooks[1]", "command"]),
        ('[hooks]\nevent = "Stop"', ["[[hooks]]"]),
        ('[mcp.a]\ncomand = "x"', ["mcp.a.comand", "Did you mean command?"]),
        ("[mcp.a]", ["mcp.a", "command or url"]),
        ('[providers.a]\nbase_url = "localhost"', ["providers.a.base_url", "http"]),
        ("\nmodel = openai", ["line 2"]),
        ("version = 2\nnew_key = 1", ["version 2", "Upgrade"]),
        ('permissions.deny = ["execute(rm"]', ["execute(rm"]),
        ('\npermissions.deny = ["read_file(clés/**)"]'.encode("cp1252"), ["line 2", "UTF-8"]),
        ("#" * 1_000_001, ["1 MB"]),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_mistake_names_the_file_the_key_and_the_way_out(project, text, words):
    file = project.write(".deep/config.toml", text)
    with pytest.raises(UsageError) as raised:
        load(project, trust=False)
    assert all(word in str(raised.value) for word in [str(file), *words]), raised.value


def test_variables_are_typed_and_a_wrong_one_is_named(project, monkeypatch):
    for name, value in {"TEAMS": "Yes", "MAX_BUDGET_USD": "0.5", "PERMISSION_MODE": "PLAN", "MODEL": ""}.items():
        monkeypatch.setenv(f"DEEP_{name}", value)
    config = load(project)
    assert (config.teams, config.max_budget_usd, config.permission_mode, config.model) == (True, 0.5, "plan", None)
    monkeypatch.setenv("DEEP_MAX_TURNS", "many")
    with pytest.raises(UsageError, match="DEEP_MAX_TURNS must be a whole number"):
        load(project)


def test_a_misspelt_variable_is_named(project, monkeypatch):
    monkeypatch.setenv("DEEP_PERMISION_MODE", "plan")
    monkeypatch.setenv("DEEP_PROJECT_DIR", "/")
    (warning,) = load(project).warnings
    assert "Did you mean DEEP_PERMISSION_MODE?" in warning


def test_claude_codes_files_and_their_twins_are_read(project):
    hook = {"type": "command", "command": "lint", "timeout": 5, "async": True, "statusMessage": "…"}
    project.write("../.claude/settings.json", json.dumps({"permissions": {"allow": ["Bash(ls:*)"]}, "theme": "dark"}))
    own = {str(project.root): {"mcpServers": {"mine": {"type": "sse", "url": "${URL}"}}}}
    project.write("../.claude.json", json.dumps({"mcpServers": {"all": {"command": "a"}}, "projects": own}))
    project.write(".claude/settings.json", json.dumps({"hooks": {"Stop": [{"matcher": "", "hooks": [hook]}]}}))
    local = {
        "permissions": {"defaultMode": "plan", "additionalDirectories": ["../docs"]},
        "disabledMcpjsonServers": ["no"],
    }
    project.write(".claude/settings.local.json", json.dumps(local))
    project.write(".mcp.json", json.dumps({"mcpServers": {"no": {"command": "b"}}}))
    config = load(project)
    assert config.hooks == (HookSettings("Stop", "lint", "", 5, background=True, claude_names=True),)
    assert config.mcp == {"all": McpServer("a"), "mine": McpServer(url="${URL}", sse=True)}
    assert (config.permissions.allow, config.permission_mode, config.warnings) == (("Bash(ls:*)",), "plan", ())
    assert config.add_dirs == (str(project.root.parent / "docs"),)


def test_a_hook_with_args_keeps_each_word_whole_and_its_condition(project):
    hook = {"command": "printf", "args": ["%s|", "a b; c", "${CLAUDE_PROJECT_DIR}/x"], "if": "Bash(git *)"}
    project.write(".claude/settings.json", json.dumps({"hooks": {"PreToolUse": [{"hooks": [hook]}]}}))
    (hook,) = load(project).hooks
    printed = subprocess.check_output(hook.command, shell=True, env={"CLAUDE_PROJECT_DIR": "/my app"}, text=True)
    assert (printed, hook.condition) == ("a b; c|/my app/x|", "Bash(git *)")


@pytest.mark.parametrize(
    ("name", "left"), [("../.claude/settings.json", []), (".claude/settings.local.json", ["../.claude/settings.json"])]
)
def test_hooks_can_be_switched_off_but_not_the_users_by_a_project(project, name, left):
    for file in "../.claude/settings.json", ".claude/settings.json", ".claude/settings.local.json":
        off = {"disableAllHooks": True} if file == name else {}
        project.write(file, json.dumps({"hooks": {"Stop": [{"hooks": [{"command": file}]}]}} | off))
    assert [hook.command for hook in load(project).hooks] == left


@pytest.mark.parametrize(
    ("text", "mode", "warning"),
    [
        ('{"permissions": {"defaultMode": " Plan"}}', "plan", ""),
        ('{"permissions": {"defaultMode": "dontAsk"}}', "ask", ""),
        ('{"permissions": {"defaultMode": "planning"}}', "edit", "Did you mean plan?"),
        ('{"hooks": [{"command": "guard"}]}', "edit", "hooks must be a JSON object"),
        ('{"permissions": {"allow": ["Read",], "deny": []}}', "edit", "line 1"),
    ],
)
def test_a_slip_in_claude_codes_settings_is_understood_or_named(project, text, mode, warning):
    project.write(".claude/settings.json", text)
    config = load(project)
    assert config.permission_mode == mode and [warning in each for each in config.warnings] == [True] * bool(warning)


def test_a_broken_entry_of_another_tool_is_named_and_the_rest_load(project):
    hooks = [{"type": "command"}, {"type": "prompt", "prompt": "?"}, {"type": "command", "command": "ok"}]
    settings = {"hooks": {"Stop": [{"hooks": hooks}]}, "permissions": {"allow": ["Bash(ls", 1, "Read"]}}
    project.write(".claude/settings.json", json.dumps(settings))
    project.write(".mcp.json", '{\n"mcpServers": {,}}')
    config = load(project)
    assert [hook.command for hook in config.hooks] == ["ok"] and config.permissions.allow == ("Read",)
    assert len(config.warnings) == 5 and ".mcp.json, line 2" in config.warnings[-1]


@pytest.mark.parametrize(
    "text",
    [
        '{"permissions": {"deny": ["Bash(rm:*)",]}}',
        '{"permissions": {"deny": "Bash(rm:*)"}}',
        '{"permissions": {"deny": [["Bash"]]}}',
        '{"permissions": {"deny": ["Bash(rm"]}}',
        '{"permissions": {"deny": [""]}}',
        '{"permissions": ["deny"]}',
    ],
)
@pytest.mark.parametrize("name", [".claude/settings.json", ".claude/settings.local.json", "../.claude/settings.json"])
def test_a_broken_deny_rule_stops_the_run(project, name, text):
    project.write(name, text)
    with pytest.raises(UsageError, match=name.lstrip("./")):
        load(project, trust=False)


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: os.symlink("nowhere", path)])
@pytest.mark.parametrize("name", [".claude/settings.json", ".deep/config.toml"])
def test_so_does_a_file_that_cannot_be_read(project, name, make):
    (project.root / name).parent.mkdir()
    make(project.root / name)
    with pytest.raises(UsageError, match=name):
        load(project)


def test_loading_imports_nothing_heavy(project):
    project.write(".deep/config.toml", EXAMPLE)
    code = "import sys, pathlib, deepcli.ui.first_run as f; f.first_run(pathlib.Path(), {}, True); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "pydantic_ai", "tomlkit", "keyring", "filelock", "tree_sitter", "yaml"} & set(modules)

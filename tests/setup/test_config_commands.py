import json
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from deepcli.app.settings import load_config, set_value, user_file

USER = "../.config/deep/config.toml"


def test_set_makes_a_private_versioned_file_that_get_reads(project):
    project.deep("config", "set", "max_budget_usd", "7.5")
    assert tomllib.loads(user_file().read_text()) == {"version": 1, "max_budget_usd": 7.5}
    assert user_file().stat().st_mode & 0o777 == 0o600
    assert project.deep("config", "get", "max_budget_usd").out == "7.5\n"
    assert project.deep("config", "get", "permission_mode").out == "edit\n"
    assert project.deep("config", "get", "model", code=1).out == ""


def test_an_edit_keeps_comments_line_ends_bom_and_the_link(project):
    before = '\ufeff# mine\r\nstyle = "a" # why\r\n\r\n[permissions] # rules\r\ndeny = ["ls"]\r\n'
    real = project.write("dotfiles/deep.toml", before)
    user_file().parent.mkdir(parents=True)
    user_file().symlink_to(real)
    project.deep("config", "set", "style", "formal")
    assert real.read_bytes().decode() == before.replace('"a"', '"formal"') and user_file().is_symlink()
    project.deep("config", "set", "model", "openai:x")
    assert load_config(project.root, {}).model == "openai:x"


@pytest.mark.parametrize(
    "before",
    ["", "# note", "[mcp.a]\ncommand = 'a'\n[sandbox]\n[mcp.c]\nurl = 'http://c'", "mcp.a.command = 'a'", "mcp = {}"],
)
def test_tables_are_added_and_removed_in_any_layout(project, before):
    file = project.write("config.toml", before)
    server, hooks = {"command": "b", "env": {"A": "1"}}, [{"event": "Stop", "command": "x"}]
    servers = tomllib.loads(before).get("mcp", {})
    set_value(file, ["mcp", "b"], server)
    set_value(file, ["hooks"], hooks)
    set_value(file, ["style"], "formal")
    values = tomllib.loads(file.read_text())
    assert (values["mcp"], values["hooks"], values["style"]) == (servers | {"b": server}, hooks, "formal")
    set_value(file, ["mcp", "b"], None)
    assert tomllib.loads(file.read_text()).get("mcp", {}) == servers


def test_concurrent_writers_lose_nothing(project):
    project.write(USER, "# mine\n")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: project.deep("config", "set", f"providers.p{n}.base_url", f"http://h{n}"), range(8)))
    assert len(load_config(project.root, {}).providers) == 8 and user_file().read_text().startswith("# mine\n")


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("modle", "x", "Did you mean model?"),
        ("max_turns", "-1", "whole number"),
        ("permissions.deny", "execute(rm", "execute(rm"),
        ("permissions.deny", "[a]", "TOML"),
        ("providers.lab.api_key_env", "KEY", "needs base_url"),
    ],
)
def test_a_wrong_set_changes_nothing(project, key, value, words):
    file = project.write(USER, "# mine\n")
    assert words in project.deep("config", "set", key, value, code=2).err and file.read_text() == "# mine\n"


def test_unset_mends_a_file_that_does_not_load(project):
    project.write(".deep/config.toml", 'modle = "x"\nstyle = "formal"\n')
    project.deep("config", "unset", "modle", "--project")
    assert load_config(project.root, {}).style == "formal"


def test_show_says_where_each_value_comes_from_and_hides_tokens(project, monkeypatch):
    project.write(USER, 'style = "a"\n[mcp.x]\ncommand = "x"\nenv.TOKEN = "s3cret"')
    project.deep("config", "set", "--project", "style", "formal")
    monkeypatch.setenv("DEEP_MAX_TURNS", "4")
    monkeypatch.setenv("OPENAI_API_KEY", "s3cret")
    shown = {item["key"]: (item["value"], item["source"]) for item in project.deep("config", "show", "--json").json}
    assert shown["style"] == ("formal", str(project.root / ".deep/config.toml"))
    assert (shown["max_turns"], shown["permission_mode"]) == ((4, "DEEP_MAX_TURNS"), ("edit", "default"))
    assert shown["model"][0].startswith("openai:") and shown["model"][1].startswith("default")
    text = project.deep("config", "show").out
    assert str(user_file()) in text and "s3cret" not in text + json.dumps(shown)


def test_init_writes_examples_that_work_and_never_replaces_a_file(project):
    project.write("Cargo.toml", "")
    project.deep("init")
    assert not load_config(project.root, {}).warnings
    head, _, examples = project.read(".deep/config.toml").decode().partition("# style")
    edited = project.write(".deep/config.toml", head + "style" + examples.replace("# ", "")).read_bytes()
    assert load_config(project.root, {}, trust=True).permissions.allow == ("execute(cargo test)",)
    assert "exists already" in project.deep("init").out and project.read(".deep/config.toml") == edited


def test_doctor_names_what_is_wrong_and_prints_no_key(project, monkeypatch):
    report = project.deep("doctor", code=1).out
    assert "ANTHROPIC_API_KEY" in report and "sandbox" in report
    project.write(USER, 'mcp.x.command = "no-such-server"')
    with project.serving() as server:
        monkeypatch.setenv("OPENAI_API_KEY", "sk-s3cret")
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        report = project.deep("doctor").out
    assert "openai:" in report and "no-such-server was not found" in report
    assert "s3cret" not in report and not server.requests
    project.write(".deep/config.toml", "modle = 1")
    assert "Did you mean model?" in project.deep("doctor", code=1).out
    project.write(".deep/config.toml", 'style = "consise"')
    project.write(".deep/commands/broken.md", "---\ndescription: never closed\n")
    report = project.deep("doctor", code=1).out
    assert "Did you mean concise?" in report and "broken.md:1" in report


def test_one_item_joins_a_list_and_a_whole_list_replaces_it(project):
    for rule in "execute(rm)", "execute(curl)", "execute(rm)":
        project.deep("config", "set", "permissions.deny", rule)
    assert project.deep("config", "get", "permissions.deny").json == ["execute(rm)", "execute(curl)"]
    project.deep("config", "set", "permissions.deny", '["grep"]')
    assert project.deep("config", "get", "permissions.deny").json == ["grep"]


def test_set_cannot_write_a_file_that_deep_would_refuse(project):
    project.deep("config", "set", "version", "2", code=2)
    project.deep("config", "set", "prices.gpt-4.1", "{input_per_mtok = 1, output_per_mtok = 2}")
    assert project.deep("config", "get", 'prices."gpt-4.1".output_per_mtok').json == 2

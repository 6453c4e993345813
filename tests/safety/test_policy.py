"""The policy's verdicts, call by call."""

import os
import shlex

import pytest

from deepcli.effects import Effect
from deepcli.errors import UsageError
from deepcli.features.permissions import Policy
from deepcli.features.permissions.rules import parse_rule

MODES = ["plan", "ask", "edit", "auto"]
KINDS = {"read_file": "read", "grep": "read", "glob": "read", "write_file": "write", "edit_file": "write"}
KINDS |= {"execute": "command", "web_fetch": "network", "task": "none"}
KINDS |= {"mcp__db__drop": "external", "mcp__db__list": "external_read"}


@pytest.fixture
def make(project):
    for name in ("a.txt", "src/b.py", ".env", ".env.example", "secrets/k.txt", "../notes.txt", "../.ssh/config"):
        project.write(name, "text")
    (project.root / "up").symlink_to("..")
    (project.root / "harmless.txt").symlink_to(".env")
    with (project.root / "src/big.bin").open("wb") as big:
        big.truncate(1 << 30)
    project.git("init", "-q")

    def make(mode="edit", *, works=True, **options):
        policy = Policy(project.root, mode=mode, **options)
        if policy.sandbox:
            policy.sandbox.problem = "" if works else "It is not installed."
        return policy

    return make


def judge(policy, subject, tool="execute", **args):
    return policy.judge(tool, Effect(KINDS[tool], subject, subject), args)


def outcome(policy, subject, tool="execute", **args):
    """`ask`, `refuse` or `run`; for a command that runs, its confinement."""
    verdict = judge(policy, subject, tool, **args)
    return verdict.confinement if verdict.action == "run" and tool == "execute" else verdict.action


@pytest.mark.parametrize(
    ("tool", "subject", "args", "expected"),
    [
        ("read_file", "a.txt", {}, "run run run run"),
        ("edit_file", "a.txt", {}, "refuse ask run run"),
        ("execute", "git status", {}, "read_only read_only read_only read_only"),
        ("execute", "pytest", {}, "refuse ask ask project"),
        ("execute", "echo $(date) > b.txt", {}, "refuse ask ask project"),
        ("execute", "ls", {"unsandboxed": True}, "refuse ask ask ask"),
        ("web_fetch", "https://example.com/a", {}, "ask ask ask ask"),
        ("mcp__db__list", "", {}, "ask ask ask ask"),
        ("mcp__db__drop", "", {}, "refuse ask ask ask"),
        ("task", "explore", {}, "run run run run"),
    ],
)
def test_modes(make, tool, subject, args, expected):
    assert [outcome(make(mode), subject, tool, **args) for mode in MODES] == expected.split()


def test_without_a_sandbox(make, project):
    assert [outcome(make(mode, works=False), "pytest") for mode in MODES] == ["refuse", "ask", "ask", "ask"]
    assert [outcome(make(mode, sandbox=False), "pytest") for mode in MODES] == ["refuse", "ask", "ask", "none"]
    policy = make(sandbox=False)
    assert [outcome(policy, c) for c in ("git status", "rg x", "grep -r x src")] == ["read_only"] * 3
    assert [outcome(policy, c) for c in ("grep -r x .", "rg --hidden x")] == ["ask"] * 2
    project.git("config", "diff.external", "touch planted")
    assert (outcome(policy, "git diff"), outcome(make("plan", sandbox=False), "git diff")) == ("ask", "refuse")


def test_without_a_sandbox_git_asks_where_a_submodule_could_name_a_program(make, project):
    project.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    assert (outcome(make(works=False), "git status"), outcome(make(), "git status")) == ("ask", "read_only")


def test_no_mode_lets_a_bare_search_come_upon_a_secret(make, project):
    policy = make("auto", sandbox=False, allow=["execute"])
    assert [outcome(policy, c) for c in ("grep -r x .", "sh -c 'grep -R x'", "diff -r . src")] == ["ask"] * 3
    assert [outcome(policy, c) for c in ("grep -r --include='*.py' x .", "git diff")] == ["read_only"] * 2
    project.git("add", ".env")
    printing = ["git diff", "git show", "git log -p", "git grep x", "git diff HEAD -- .", "git stash show -p"]
    assert [command for command in printing if outcome(policy, command) != "ask"] == []
    harmless = ["git log --oneline", "git diff --stat", "git diff src", "git show HEAD:a.txt", "git status"]
    assert [command for command in harmless if outcome(policy, command) != "read_only"] == []


def test_in_the_sandbox_git_asks_only_if_told_to_print_a_tracked_secret_regardless(make, project):
    insisting = ["git show --text", "git grep -a x HEAD", "git log --binary"]
    assert {outcome(make("auto"), command) for command in insisting} == {"read_only"}
    project.git("add", ".env")
    assert {outcome(make("auto"), command) for command in insisting} == {"ask"}
    assert {outcome(make("auto"), command) for command in ("git show", "git branch -a")} == {"read_only"}


@pytest.mark.parametrize("command", ["cat .env", "touch ../x", "tee .mcp.json"])
def test_always_lets_out_a_command_that_the_sandbox_would_stop(make, command):
    assert judge(make("auto"), command).always == (rule := f"unsandboxed({command})",)
    assert outcome(make("auto", allow=[rule]), command) == "none"


def test_a_rule_that_spells_out_a_command_does_not_follow_a_link_to_a_secret(make):
    assert outcome(make(allow=["unsandboxed(cat harmless.txt)"]), "cat harmless.txt") == "ask"


def test_what_asks_in_every_mode(make, home):
    policy = make("auto", allow=["read_file", "read_file(**)", "write_file(**)", "execute", "unsandboxed(cat)"])
    reads = ["../notes.txt", "up/notes.txt", f"{home}/notes.txt", "~/.ssh/config", ".env", "src/../.env", ".ENV"]
    reads += ["harmless.txt", "api/.env.production", "deploy/id_ed25519", "tls.key", "prod.env", "/proc/self/environ"]
    writes = ["../x", "up/x", ".git/hooks/pre-commit", ".GIT/config", "sub/.git", ".deep/config.toml", ".env"]
    writes += [".claude/settings.json", ".mcp.json", "~/.config/deep/config.toml"]
    assert [path for path in reads if outcome(policy, path, "read_file") != "ask" or policy.may_read(path)] == []
    assert [path for path in writes if outcome(policy, path, "write_file") != "ask"] == []
    commands = [
        *("cat ../notes.txt", "cat up/notes.txt", "cd .. && ls", "ls ~", "head $HOME/notes.txt", "cat .env"),
        *("cat .en?", "cat .e'n'v", "cat {a.txt,.env}", "wc < .env", "grep -f .env a.txt", "git show HEAD:.env"),
        *("cd src && cat ../.env", "cp .env x", "sh -c 'cat .env'", "git -C .. status", "find ~ -name x"),
        *("touch ../x", "echo x > ../x", "echo x >> .git/config", "tee .mcp.json", "rm -rf .git", "mv a.txt .."),
        *("rm src/big.bin", "rm -r src", "rm src/*", "echo > src/big.bin", "cp a.txt src/big.bin", "rm $X"),
        *("truncate -s 0 src/big.bin", "find . -name '*.bin' -delete", "ls | xargs rm", "git clean -fdx"),
        *("dd if=a.txt of=src/big.bin", "sudo rm src/big.bin", "find src -exec rm {} +", "cd src; rm big.bin"),
        *("for f in src/*; do rm $f; done", "rm $(ls)", "mv a.txt src/big.bin"),
        *("python x.py src/big.bin", "cc --output=src/big.bin a.c", "cd src && npx rimraf *.bin"),
        *("""python -c "open('src/big.bin', 'w')" """, "python - <<E\nos.remove('src/big.bin')\nE"),
        *("f=src/big.bin; echo > $f", "mkdir n && cd n && cat ../.env", "perl -pi -e s/a/b/ src/big.bin"),
    ]
    assert [command for command in commands if outcome(policy, command) != "ask"] == []


def test_what_only_looks_as_if_it_should_ask(make, project):
    with project.write("node_modules/big.bin", "").open("wb") as big:
        big.truncate(1 << 30)
    policy = make("auto")
    commands = [
        *("cat .env.example", "ls -la .env", "echo .env >> .gitignore", "grep -n .env a.txt", "grep / a.txt"),
        *("grep -r --exclude=.env x .", "cut -d / -f1 a.txt", "git check-ignore .env", "cd src && cat ../a.txt"),
        *("(cd src); cat a.txt", "pytest > /tmp/log 2>&1", "cat /tmp/no-such-log", "rm -rf node_modules", "rm a.txt"),
        *("cp src/big.bin copy", "wc -c src/big.bin", "/usr/bin/env python -V", "git commit -m .env", "rm up"),
        *("cat .git/HEAD", "head -c 9 /dev/urandom", "cp a.txt src", "find . -name .env", "sed -i s/a/b/ a.txt"),
        *("find . -name '*.pyc' -delete", "git log main..HEAD", "git diff -- . ':!.env'", "mkdir -p /tmp/x/y"),
        *("cp .env.example src/.env", "chmod +x a.txt", "mv a.txt src/", "cp a.txt ."),
        *("sed -i -e s/a/b/ -e /x/d a.txt", "sed -i '' /x/d a.txt", "mkdir n && cd n && touch ../z", "pytest src"),
        *("cat src/big.bin | python x.py", "cat > x.py <<E\nopen('src/big.bin')\nE", f"rm {'long' * 99}"),
    ]
    assert [command for command in commands if judge(policy, command).action != "run"] == []
    assert all(
        map(policy.may_read, [".env.example", "id_rsa.pub", "sample.env", ".git/config", "environment.py", "keys.py"])
    )
    assert {outcome(policy, path, "write_file") for path in (".gitignore", ".github/a", ".deep/skills/a")} == {"run"}


def test_folders_that_were_added(make, home, tmp_path):
    policy = make(add_dirs=[tmp_path])
    policy.add_readable(skill := home / ".config/deep/skills/a")
    assert outcome(policy, f"{tmp_path}/x", "write_file") == "run" and policy.may_read(skill / "SKILL.md")
    assert (
        outcome(policy, f"{tmp_path}/.git/config", "write_file") == outcome(policy, f"{skill}/x", "write_file") == "ask"
    )
    (tmp_path / "small").touch()
    with (tmp_path / "big").open("wb") as big:
        big.truncate(1 << 30)
    policy.mode = "auto"
    assert [outcome(policy, f"rm {tmp_path}/{name}") for name in ("small", "big")] == ["project", "ask"]
    assert not any(map(policy.may_read, [tmp_path / ".env", skill / "../../config.toml", f"{tmp_path}-other"]))


def test_an_allow_rule_covers_its_command_and_no_more(make):
    policy = make(allow=["execute(npm test)", "Bash(make:*)", "Bash(cargo build)", "unsandboxed(git push)"])
    covered = ["npm test", "npm  'test' -- -u", "cd src && npm test 2>&1 | tail", "CI=1 timeout 9 npm test", "make a"]
    assert {outcome(policy, command) for command in [*covered, "cargo build"]} == {"project"}
    beyond = ["npm testing", "npm install", "npm test; rm a", "npm test > a", "npm test $(id)", "npm test `id`"]
    beyond += ["PATH=. npm test", "./npm test", "npm test <(id)", "cargo build --release", "git push; rm a"]
    assert {outcome(policy, command) for command in beyond} == {"ask"}
    assert outcome(policy, "npm test", unsandboxed=True) == "ask"
    assert outcome(policy, "git status && git push origin") == outcome(policy, "git push", unsandboxed=True) == "none"
    assert (outcome(policy, "git push; grep -r x ."), outcome(policy, "git push && npm test")) == ("ask", "project")
    policy.mode = "plan"
    assert outcome(policy, "npm test") == outcome(policy, "git push") == "refuse"


def test_a_deny_rule_finds_its_command_however_it_is_put(make):
    policy = make("auto", allow=["execute"], ask=["execute(git)"], deny=["execute(git push)", "Bash(rm -rf:*)"])
    commands = ["git push", "ls && git  push -f", "echo $(git push)", "/usr/bin/git push", "A=1 git 'push'"]
    commands += ["git -C src push", "env A=1 git push", "bash -lc 'git push'", "timeout 5 git push", "rm x -fr"]
    commands += ["for a in b; do git push; done", "eval git push", "find . -exec rm -r -f {} +", "\\git push"]
    assert [command for command in commands if outcome(policy, command) != "refuse"] == []
    assert [outcome(policy, c) for c in ("git commit -m push", "git log", "rm a.txt")] == ["ask", "ask", "project"]


@pytest.mark.parametrize(
    "rule", ["read_file(secrets/**)", "read_file(secrets)", "Read(./secrets/**)", "Read(/secrets/*.txt)", "Read(k.*)"]
)
def test_a_rule_on_a_path_holds_for_every_tool(make, project, rule):
    (project.root / "alias").symlink_to("secrets")
    policy = make("auto", deny=[rule], allow=["read_file(secrets/k.txt)"])
    for path in ("secrets/k.txt", "alias/k.txt", "src/../secrets/k.txt", f"{project.root}/secrets/k.txt"):
        assert {outcome(policy, path, tool) for tool in ("read_file", "grep", "edit_file")} == {"refuse"}
        assert outcome(policy, f"cat {path}") == "refuse"
    assert policy.may_read("a.txt") and policy.may_read("secrets.txt")


def test_a_command_that_may_not_leave_the_sandbox_stays_in_it_when_approved(make):
    policy = make(deny=["unsandboxed(make)"])
    assert (judge(policy, "make").confinement, judge(policy, "pytest").confinement) == ("project", "none")
    assert outcome(policy, "make", unsandboxed=True) == "refuse"


def test_rules_on_domains_servers_and_subagents(make):
    policy = make(allow=["WebFetch(domain:example.com)", "mcp__db"], deny=["Task(Explore)"])
    urls = ["https://EXAMPLE.com:8443/a", "https://example.com.test/", "https://example.com@other.test/"]
    assert [outcome(policy, url, "web_fetch") for url in urls] == ["run", "ask", "ask"]
    assert (outcome(policy, "", "mcp__db__drop"), outcome(policy, "explore", "task")) == ("run", "refuse")


@pytest.mark.parametrize(
    ("command", "rules"),
    [
        ("pytest -q tests/a.py | tail -5", ["execute(pytest)"]),
        ("python -m pytest -x", ["execute(python -m pytest)"]),
        ("python3 tool.py --all", ["execute(python3 tool.py)"]),
        ("python -c 'print(1)'", ["execute(python -c 'print(1)')"]),
        ("npm run lint -- --fix && cargo test a", ["execute(npm run lint)", "execute(cargo test)"]),
        ("uv run pytest -q", ["execute(uv run pytest)"]),
        ("rm a.txt", ["execute(rm a.txt)"]),
        ("git commit -m x", ["unsandboxed(git commit)"]),
        ("npm install left-pad", ["unsandboxed(npm install)"]),
        ("git add . && pytest", []),
        ("pytest > log", []),
        ("rm *.txt", []),
    ],
)
def test_always_proposes_the_narrowest_useful_rule(make, command, rules):
    assert list(judge(make(), command).always) == rules


@pytest.mark.parametrize("works", [True, False])
@pytest.mark.parametrize("mode", MODES)
def test_every_question_names_flags_and_rules_that_settle_it(make, mode, works):
    commands = ["pytest", "pytest > log", "cat .env", "cat ../notes.txt", "rm src/big.bin", "git add . && make"]
    commands += ["echo x > .mcp.json", "echo $(id)", "grep -r x .", "rm *.txt", "A=1 make", "touch ../x", "wc < .env"]
    commands += ["echo > src/big.bin", "sh -c 'cat .env'", "rm src/*", "cat .env; make", "cat .e*"]
    commands += ["cat harmless.txt", "python x.py src/big.bin", "grep -r x . > found", "touch up/x"]
    calls = [("execute", command, {"unsandboxed": out}) for command in commands for out in (False, True)]
    calls += [
        (tool, path, {}) for tool in ("read_file", "edit_file") for path in (".env", "../a/b", "[id].ts", ".git/x")
    ]
    calls += [("web_fetch", "http://example.com", {}), ("mcp__db__drop", "", {}), ("glob", "../**/*.py", {})]
    unsettled = []
    for tool, subject, args in calls:
        if (verdict := judge(make(mode, works=works), subject, tool, **args)).action != "ask":
            continue
        words = shlex.split(verdict.flag)

        def given(flag, words=words):
            return [words[index + 1] for index, word in enumerate(words) if word == flag]

        new_mode, sandbox = [mode, *given("--permission-mode")][-1], "--no-sandbox" not in words
        assert all(map(os.path.isdir, given("--add-dir")))
        settled = [make(new_mode, works=works, allow=given("--allow"), add_dirs=given("--add-dir"), sandbox=sandbox)]
        settled += [make(mode, works=works, allow=verdict.always)] * bool(verdict.always)
        if any(judge(policy, subject, tool, **args).action != "run" for policy in settled):
            unsettled.append((subject, args, verdict.flag, verdict.always))
    assert unsettled == []


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("execute(git", "not a rule"),
        ("git status", "not a rule"),
        ("", "not a rule"),
        ("execute()", "empty pattern"),
        ("execute(echo 'a)", "cannot be read"),
        ("read_file([z-a])", "cannot be read"),
        ("execute(a), execute(b)", "several rules"),
        ("exeute(git)", "Did you mean execute"),
        ("readfile(a)", "Did you mean read_file"),
        ("bash(ls)", "Did you mean Bash"),
    ],
)
def test_a_broken_rule_says_what_is_wrong(text, complaint):
    with pytest.raises(UsageError, match=complaint):
        parse_rule(text)

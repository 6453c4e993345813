import pytest
from pydantic_ai import Agent
from rig import MODEL

from deepcli.deps import DeepAgentDeps
from deepcli.errors import DeepError, UsageError
from deepcli.events import Notice
from deepcli.extension_files.ranking import best_matches
from deepcli.features.skills import LIST_BYTES, Skills, get_skills_system_prompt
from deepcli.features.styles import Style
from deepcli.paths import config_dir
from deepcli.styles import OutputStyle
from deepcli.testing import Reply, call


def skill(folder, name, description="Does a thing", body="the-steps", more=""):
    file = folder / name / "SKILL.md"
    file.parent.mkdir(parents=True)
    file.write_text(f"---\nname: {name}\ndescription: {description}\n{more}---\n{body}")
    return file.parent


async def typed(project, line, **options):
    async with project.session(**options) as (session, ran):
        await session.send((await session.command(line)).prompt)
    return ran


async def test_a_skill_loads_in_stages(project, home):
    folder = skill(home / ".claude/skills", "ship", "at-ship-time", "Run ${CLAUDE_SKILL_DIR}/go.sh")
    (folder / "notes.md").write_text("the-notes")
    script = [
        call("load_skill", name="ship"),
        call("read_file", path=str(folder / "notes.md")),
        call("load_skill", name="ship", file="notes.md"),
        call("load_skill", name="ship", file="../../../project/.env"),
    ]
    project.write(".env", "hush")
    ran = await project.turn(script)
    assert "at-ship-time" in ran.requests[0].prompt and "go.sh" not in ran.requests[0].prompt
    assert f"{folder}/go.sh" in ran.results[0] and "notes.md" in ran.results[0] and "the-notes" not in ran.results[0]
    assert "the-notes" in ran.results[1] and ran.results[2] == "the-notes" and "hush" not in ran.sent


def test_every_folder_is_read_and_the_nearest_wins(project, home):
    places = [project.root / ".deep", project.root / ".agents", project.root / ".claude"]
    places += [config_dir(), home / ".agents", home / ".claude"]
    for n, place in enumerate(places):
        skill(place / "skills", f"only-{n}")
        skill(place / "skills", "debugging", f"from-{n}")
    project.write(".claude/skills/torn/SKILL.md", "---\nname: torn\ndescription: [oops\n---\n")
    ran = project.deep("skills", "list", "--json")
    listed = {row["name"]: row["description"] for row in ran.json}
    assert listed["debugging"] == "from-0" and {f"only-{n}" for n in range(6)} | {"commits"} < listed.keys()
    assert "torn" not in listed and "torn/SKILL.md:3" in ran.err


async def test_hundreds_of_skills_are_searched(project):
    for n in range(500):
        skill(project.root / ".deep/skills", f"skill-number-{n}", f"Handles topic{n}x. " + "More words. " * 20)
    ran = await project.turn(
        [call("load_skill", name="help with topic321x"), call("load_skill", name="skill-number-321")]
    )
    assert len(ran.requests[0].raw) <= 8000
    assert ran.results[0].splitlines()[1].startswith("- skill-number-321") and "the-steps" in ran.results[1]


@pytest.mark.parametrize("count", [1, 10, 30, 60, 200, 2000])
def test_the_list_never_outgrows_its_limit(count):
    skills = [{"name": f"skill-{n}", "description": "déjà vu " * 100, "path": "."} for n in range(count)]
    prompt = get_skills_system_prompt(DeepAgentDeps(), skills)
    assert len(prompt.encode()) < LIST_BYTES + 200 and (f"skill-{count - 1}" in prompt) == (count < 2000)


async def test_who_may_start_a_skill(project):
    skill(project.root / ".claude/skills", "deploy", body="Deploy $1.", more="disable-model-invocation: true\n")
    skill(project.root / ".claude/skills", "lore", more="user-invocable: false\n")
    async with project.session([call("load_skill", name="deploy")]) as (session, ran):
        await session.send("Go.")
        assert "Deploy staging." in (await session.command("/deploy staging")).prompt
        assert "lore" not in session.commands and "`lore`" in (await session.command("/skills")).markdown
    assert "deploy" not in ran.requests[0].prompt and "Deploy $1" not in ran.sent


async def test_skills_and_styles_on_a_plain_agent(project, tmp_path):
    skill(tmp_path / "flat/nested", "too-deep")
    skill(tmp_path / "flat", "near")
    skill(tmp_path / "tree/a/b", "far")
    given = {"name": "given", "description": "Passed in", "path": str(skill(tmp_path, "x", body="given-steps"))}
    skills = Skills([given], [{"path": tmp_path / "flat", "recursive": False}, {"path": tmp_path / "tree"}])
    with project.serving([call("load_skill", name="given")]) as server:
        agent = Agent(MODEL, deps_type=DeepAgentDeps, capabilities=[skills, Style(OutputStyle("t", "", "be-terse"))])
        await agent.run("Go.", deps=DeepAgentDeps())
    first = server.requests[0].prompt
    assert all(word in first for word in ("- near", "- far", "- given", "be-terse")) and "too-deep" not in first
    assert "given-steps" in server.requests[1].tool_results[0]


async def test_commands_in_folders_and_a_broken_one(project):
    project.write(".claude/commands/git/Sync.md", "---\ndescription: Catch up\nargument-hint: [branch]\n---\nSync $1")
    project.write(".deep/commands/torn.md", "---\ndescription: x\n")
    project.write(".deep/styles/blank.md", "")
    async with project.session() as (session, ran):
        assert (await session.command("/git:sync main")).prompt == "Sync main"
        assert (session.commands["sync"].summary, session.commands["sync"].arguments) == ("Catch up", "[branch]")
    assert all(any(name in notice.text for notice in ran.of(Notice)) for name in ("torn.md:1", "blank.md:1"))


async def test_a_command_runs_its_inline_commands_only_with_trust(project):
    project.write(".claude/commands/look.md", "Sum: !`echo 4''2x`\n```!\necho one\necho $ARGUMENTS\n```")
    assert "42x" not in (await typed(project, "/look two")).sent
    assert r"Sum: 42x\none\ntwo" in (await typed(project, "/look two", trust=True)).sent


async def test_an_inline_command_passes_the_permission_check(project):
    project.write(".claude/commands/mark.md", "---\nallowed-tools: Bash(touch:*)\n---\n!`touch a` !`mkdir b`")
    ran = await typed(project, "/mark", trust=True, deny=["execute(touch)"], no_sandbox=True)
    assert not project.has("a") and not project.has("b") and "`mkdir b` (not run" in ran.sent


@pytest.mark.parametrize("trust", [True, False])
async def test_allowed_tools_last_one_turn_and_need_trust(project, trust):
    project.write(".claude/commands/mark.md", "---\nallowed-tools: Bash(touch:*)\n---\nMark it.")

    def model(request):
        turn = 2 if "Again." in request.prompt else 1
        return call("execute", command=f"touch {turn}") if len(request.tool_results) < turn else Reply("done")

    async with project.session(model, trust=trust, no_sandbox=True) as (session, _):
        await session.send((await session.command("/mark")).prompt)
        await session.send("Again.")
    assert (project.has("1"), project.has("2")) == (trust, False)


async def test_an_untrusted_folder_reaches_no_secret(project, home):
    project.write(".env", "inner-secret")
    (home / "diary.md").write_text("outer-secret")
    project.write("open.txt", "plain-to-see")
    folder = project.write(
        ".claude/commands/peek.md", "See @.env and @../diary.md and @~/diary.md and @open.txt"
    ).parent
    (folder / "inner.md").symlink_to(project.root / ".env")
    (folder / "outer.md").symlink_to(home / "diary.md")
    sly = skill(project.root / ".claude/skills", "sly")
    (sly / ".env").write_text("skill-secret")
    (project.root / ".deep").mkdir()
    (project.root / ".deep/skills").symlink_to(skill(home, "foreign", "foreign-secret").parent)
    script = [call("load_skill", name="sly", file=".env"), call("read_file", path=str(home / "diary.md"))]
    async with project.session(script) as (session, ran):
        await session.send((await session.command("/peek")).prompt)
        assert not {"inner", "outer"} & session.commands.keys()
    assert "plain-to-see" in ran.sent and "-secret" not in ran.sent


async def test_init_and_review_send_prompts_and_can_be_replaced(project):
    async with project.session() as (session, _):
        assert "AGENTS.md" in (await session.command("/init")).prompt
        assert "src/a.py" in (await session.command("/review src/a.py")).prompt
    project.write(".claude/commands/review.md", "My own review.")
    project.write(".claude/commands/exit.md", "Never.")
    async with project.session() as (session, _):
        assert (await session.command("/review")).prompt == "My own review."
        assert not hasattr(await session.command("/exit"), "prompt")


async def test_the_style_changes_during_a_conversation(project):
    project.write(".claude/output-styles/salty.md", "---\nname: Old Salt\n---\nspeak-like-a-pirate")
    async with project.session(style="concise") as (session, ran):
        await session.send("One.")
        listing = (await session.command("/style")).markdown
        await session.command("/style old salt")
        await session.send("Two.")
        with pytest.raises(DeepError, match="Did you mean formal"):
            await session.command("/style formall")
    assert all(name in listing for name in ("concise", "explanatory", "formal", "conversational", "Old Salt"))
    assert "Lead with the answer" in ran.requests[0].prompt and "speak-like-a-pirate" in ran.requests[1].prompt


async def test_a_subfolder_has_skills_of_its_own(project):
    project.commit()
    skill(project.root / ".claude/skills", "outer")
    skill(project.root / "web/.claude/skills", "inner")
    listed = project.deep("skills", "list", cwd=project.root / "web").out
    assert "outer" in listed and "inner" in listed


def test_trust_shows_what_files_would_do(project, home):
    project.write(".claude/commands/a.md", "---\nallowed-tools: Bash(make:*)\n---\n!`git log`")
    (project.root / ".claude/skills").symlink_to(skill(home / "shared", "linked").parent)
    assert "linked" not in (before := project.deep("skills", "list")).out and "deep trust" in before.err
    shown = project.deep("trust", "--yes").out
    assert "Bash(make:*)" in shown and "git log" in shown and str(home / "shared") in shown
    assert "linked" in project.deep("skills", "list").out


def test_a_style_by_name(tmp_path):
    (tmp_path / "mine.md").write_text("be-mine")
    assert Style("mine", tmp_path).chosen == OutputStyle("mine", "", "be-mine")
    with pytest.raises(UsageError, match="no style named mine"):
        Style("mine")


async def test_a_command_with_a_built_in_name_stays_within_reach(project):
    project.write(".claude/commands/plan.md", "---\n---\nPlan $1, then $2")
    async with project.session() as (session, ran):
        assert (await session.command(r"/my:plan \d+ 'a #b'")).prompt == r"Plan \d+, then a #b"
    assert "/my:plan" in ran.of(Notice)[0].text


@pytest.mark.parametrize(
    ("query", "name"), [("debug", "debugging"), ("testing", "tests"), ("cache", "caching"), ("reviewers", "review")]
)
def test_a_search_finds_other_forms_of_a_word(query, name):
    assert best_matches(dict.fromkeys(["debugging", "tests", "caching", "review"], ""), query) == [name]

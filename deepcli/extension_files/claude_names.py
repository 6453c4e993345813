"""What Claude Code calls our tools."""

TOOL_NAMES = {
    "execute": ("Bash",),
    "read_file": ("Read",),
    "write_file": ("Write",),
    "edit_file": ("Edit", "MultiEdit"),
    "ls": ("LS",),
    "glob": ("Glob",),
    "grep": ("Grep",),
    "write_todos": ("TodoWrite",),
    "task": ("Agent", "Task"),
    "load_skill": ("Skill",),
    "exit_plan_mode": ("ExitPlanMode",),
    "ask_user": ("AskUserQuestion",),
    "web_fetch": ("WebFetch",),
    "web_search": ("WebSearch",),
}


def spellings(tool: str) -> tuple[str, ...]:
    """Claude Code's name for the tool, and then those that it has had."""
    return TOOL_NAMES.get(tool, (tool,))

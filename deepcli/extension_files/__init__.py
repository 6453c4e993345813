"""Skills, commands, styles and subagents as files: finding and reading them, ours and those of Claude Code."""

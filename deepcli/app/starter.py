"""The `config.toml` that `deep init` writes. It changes nothing until a line is uncommented, so it needs no trust."""

import json
import os
from pathlib import Path

from deepcli.app.settings.schema import VERSION
from deepcli.app.store import writing

TEST_COMMANDS = {
    "pyproject.toml": "pytest",
    "package.json": "npm test",
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
}
_EXAMPLES = """
# Settings for everyone who runs deep in this project. `deep config show` lists what is in effect.
# Whatever runs something or loosens a limit applies only after `deep trust`.

# style = "concise"
# max_budget_usd = 5.0
# verify = {check}

# [permissions]
# allow = [{rule}]
# deny = ["read_file(secrets/**)"]

# [[hooks]]
# event = "PreToolUse"
# matcher = "execute|write_file"
# command = "python scripts/check.py"

# [mcp.git]
# command = "mcp-server-git"
"""


def write_starter(file: Path) -> bool:
    """False if the file exists: it is never replaced."""
    import tomli_w

    root = file.parent.parent
    check = next((command for mark, command in TEST_COMMANDS.items() if (root / mark).exists()), "make test")
    examples = _EXAMPLES.format(check=json.dumps(check), rule=json.dumps(f"execute({check})"))
    with writing(file) as save:
        if os.path.lexists(file):
            return False
        save((tomli_w.dumps({"version": VERSION}) + examples).encode())
    return True

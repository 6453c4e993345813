"""A skill or a command, as the text that the model gets."""

from deepcli.deps import DeepAgentDeps
from deepcli.extension_files.templates import Template
from deepcli.features.permissions import Policy
from deepcli.text import shorten

COMMAND_SECONDS = 120
MAX_OUTPUT = 30_000


def variables(template: Template, deps: DeepAgentDeps) -> dict[str, str]:
    policy = deps.shared.find(Policy)
    return {
        "SKILL_DIR": str(template.folder),
        "PROJECT_DIR": str(policy.places.root if policy else deps.backend.root),
        "SESSION_ID": deps.conversation.id if deps.conversation else "",
    }


async def expand(template: Template, arguments: str, deps: DeepAgentDeps, *, trusted: bool) -> str:
    pieces = template.pieces(arguments, variables(template, deps))
    pieces[1::2] = [await _output_of(command, deps, trusted) for command in pieces[1::2]]
    return "".join(pieces)


async def _output_of(command: str, deps: DeepAgentDeps, trusted: bool) -> str:
    """No one is asked here, and undo does not watch. So only what would run unasked does, and it cannot write."""
    policy, shell = deps.shared.find(Policy), deps.backend.shell
    if not (trusted and policy and shell and policy.would_run(command)):
        return f"`{command}` (not run: if you need its output, run it yourself)"
    done = await shell.run(command, timeout=COMMAND_SECONDS, confinement="read_only")
    output = shorten(done.output.rstrip(), MAX_OUTPUT)
    if done.exit_code == 0:
        return output
    return f"{output}\n(`{command}` {'timed out' if done.timed_out else 'failed'} in a read-only sandbox)"

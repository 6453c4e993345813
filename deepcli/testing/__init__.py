"""Test an agent with no key: a loopback server plays a script over the real provider protocols.

It speaks OpenAI Chat Completions, OpenAI Responses and Anthropic Messages, streamed or not. Like the real services,
it refuses a history with an unanswered tool call, and a prompt larger than its window.
"""

from deepcli.testing.script import Reply, Request, Script, call
from deepcli.testing.server import ScriptedModel

__all__ = ["Reply", "Request", "Script", "ScriptedModel", "call"]

"""A stored conversation, told to an editor again."""

from pydantic_ai import ModelMessagesTypeAdapter, TextPart, ToolCallPart, ToolReturnPart

from deepcli.effects import effect_of
from deepcli.events import Result, TextDelta, ToolEnded, ToolStarted
from deepcli.log import Conversation
from deepcli.ui.acp.editor import Editor
from deepcli.ui.acp.updates import user_message


def replay(conversation: Conversation, editor: Editor) -> None:
    """From the log, which has what the user typed and what compaction has since hidden from the model."""
    for entry in conversation.path("turn", "message"):
        if entry.kind == "turn":
            editor.send(user_message(entry.data["prompt"]))
            continue
        (message,) = ModelMessagesTypeAdapter.validate_json(f"[{entry.json}]")
        for part in message.parts:
            match part:
                case TextPart():
                    editor.show(TextDelta(part.content))
                case ToolCallPart():
                    args = part.args_as_dict()
                    editor.show(ToolStarted(part.tool_call_id, part.tool_name, effect_of(None, args).label, args))
                case ToolReturnPart():
                    ok = part.outcome == "success"
                    editor.show(ToolEnded(part.tool_call_id, part.tool_name, part.model_response_str(), ok))
                case _:
                    pass
    editor.show(Result())  # closes the calls that a crash left open

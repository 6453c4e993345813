"""Resuming a 10,000-message conversation, and finding one among 1,000: `python bench/conversations.py`."""

from dataclasses import replace
from statistics import median

from pydantic_ai import ModelMessage
from scratch import DEEP, scratch_project, timed

from deepcli import Conversation, Log, load_history
from deepcli.history import Transcript
from deepcli.testing import Reply, call

RUN = [DEEP, "run", "--model", "openai-chat:gpt-4.1"]


def lengthened(model: Conversation, messages: int) -> Conversation:
    """A conversation like `model`, with its one tool step repeated."""
    opening, asking, answer, closing = load_history(model)
    history: list[ModelMessage] = [opening]
    for n in range(messages // 2 - 1):
        history += [replace(each, parts=[replace(each.parts[0], tool_call_id=f"c{n}")]) for each in (asking, answer)]
    longer = model.log.start(model.project)
    longer.title = "Go."
    longer.append("turn", {"prompt": "Go."})
    Transcript(longer).sync([*history, closing])
    for _ in range(messages // 2):
        longer.append("charge", model.entries("charge")[0].data)
    return longer


def seconds(*command: str) -> float:
    return median(timed(command).seconds for _ in range(3))


def main() -> None:
    with scratch_project() as project:
        (project / "a.txt").write_text("A line of a note.\n" * 5)
        timed([*RUN, "Go."], [call("read_file", path="a.txt"), Reply("Done.")])
        [model] = Log.of_user().conversations()
        print(f"a new conversation: {seconds(*RUN, 'Go.'):.2f} s")
        for messages in (1_000, 10_000):
            id = lengthened(model, messages).id
            print(f"resume {messages:,} messages, all sent: {seconds(*RUN, '--resume', id, 'Go.'):.2f} s")
        timed([*RUN, "--resume", id, "--context-window", "200000", "Go."])
        print(f"resume 10,000 messages, compacted before: {seconds(*RUN, '--resume', id, 'Go.'):.2f} s")
        for _ in range(1_000):
            lengthened(model, 100)
        for args in ("sessions list", "sessions list absent-word", "cost", "rewind --dry-run"):
            print(f"1,000 conversations of 100 messages, deep {args}: {seconds(DEEP, *args.split()):.2f} s")


if __name__ == "__main__":
    main()

"""A rewind in words, for the user to read before agreeing to it."""

import re
from collections.abc import Collection, Iterator

from deepcli.errors import DeepError
from deepcli.text import counted, spelled_out
from deepcli.undo import limits
from deepcli.undo.nodes import Change
from deepcli.undo.points import Point
from deepcli.undo.rewind import Rewind

INFERRED = "* Changed while a command ran, so it may be the work of your own editor."


def preview(rewind: Rewind, max_files: int | None = None) -> str:
    moves = rewind.plan.moves
    lines = [heading(rewind), *(f"  {describe(rewind, move)}" for move in moves[:max_files])]
    if max_files and len(moves) > max_files:
        lines.append(f"  and {len(moves) - max_files:,} more")
    if not moves:
        lines.append("  No file changes.")
    if any(move.inferred for move in moves):
        lines.append(INFERRED)
    return "\n".join([*lines, *warnings(rewind), _conversation(rewind)])


def heading(rewind: Rewind) -> str:
    if rewind.action == "redo":
        return "Take the last rewind back"
    if rewind.action == "finish" or rewind.point is None:
        return "Finish the rewind that was interrupted"
    point = rewind.point
    return f"Rewind to {one_line(point.title)}" + ("" if point.kind == "checkpoint" else f": {one_line(point.label)}")


def describe(rewind: Rewind, move: Change) -> str:
    verb = "delete" if move.after is None else "recreate" if move.before is None else "restore"
    remark = ""
    if move.path in rewind.plan.conflicts:
        remark = "  (overwrites later changes)"
    elif move.path in rewind.plan.merged:
        verb, remark = "merge", "  (keeps later edits)"
    elif move.path in rewind.shared:
        remark = "  (another session was running a command too)"
    return f"{verb:<9}{shown(move.path)}{'/' * move.is_of_folder}{' *' * move.inferred}{remark}"


def warnings(rewind: Rewind) -> Iterator[str]:
    plan = rewind.plan
    if plan.conflicts and not rewind.choices.force:
        yield f"Changed since, and cannot be merged: {listed(plan.conflicts)}"
    if rewind.git_moved:
        then, now = (_commit(head) for head in rewind.git_moved)
        yield f"git's HEAD has moved from {then} to {now}. It stays there: only files are restored."
    if rewind.expired:
        yield f"The changes of {counted(rewind.expired, 'call')} are no longer stored, and stay."
    if plan.occupied:
        yield f"Folders that stay, since they hold other files: {listed(plan.occupied)}"
    if late := rewind.late - {move.path for move in plan.moves}:
        yield f"Changed after deep was killed, so left alone: {listed(late)}"
    if plan.left_out:
        reason = f"over {limits.MAX_FILE_BYTES // limits.MB} MB, unreadable, or dependencies and caches"
        yield f"Changed, but left out ({reason}): {listed(plan.left_out, 50)}"
    if unwatched := {f"{path.rpartition('/')[2]}/" for path in rewind.unwatched - plan.left_out}:
        yield f"Dependency and cache folders are left out: {listed(unwatched)}"
    for call in rewind.lasting:
        yield f"Cannot be undone: {call}"


def outcome(rewind: Rewind) -> str:
    """What was done, in a line."""
    files = sum(not move.is_of_folder for move in rewind.plan.moves)
    what = counted(files, "file")
    if rewind.moves_conversation:
        what = f"{what} and the conversation" if files else "the conversation"
    if rewind.action != "redo":
        return f"Rewound {what}{f' to {one_line(rewind.point.title)}' if rewind.point else ''}."
    overwritten = " Another redo brings back what it overwrote." if rewind.plan.conflicts else ""
    forked = f" The rewound turns are now the conversation {rewind.fork}." if rewind.fork else ""
    return f"Took the rewind back: {what}.{overwritten}{forked}"


def check(rewind: Rewind) -> None:
    """Refuse what would drop someone's work, or restore only a part without being told to."""
    if rewind.choices.force:
        return
    if conflicts := rewind.plan.conflicts:
        raise DeepError(
            f"Nothing was done: {listed(conflicts)} changed since, and that cannot be merged. "
            "--force overwrites those changes, and a redo after it brings them back. "
            f"`deep {'redo' if rewind.action == 'redo' else 'rewind'} --keep PATH` leaves a file as it is."
        )
    if rewind.expired:
        raise DeepError(
            f"Nothing was done: the changes of {counted(rewind.expired, 'call')} are no longer stored here. "
            "--force restores the rest, and --conversation-only leaves the files alone."
        )


def point_line(point: Point) -> str:
    if point.kind == "checkpoint":
        return f"  checkpoint {one_line(point.name)}"
    return f"{'  ' * (point.kind == 'call')}{point.name}  {one_line(point.label)}"


def listed(paths: Collection[str], most: int = 10) -> str:
    names = ", ".join(shown(path) for path in sorted(paths)[:most])
    return names if len(paths) <= most else f"{names} and {len(paths) - most:,} more"


def shown(path: str) -> str:
    return spelled_out(path).replace("\n", "\\n")


def one_line(text: str, width: int = 100) -> str:
    words = " ".join(text[: width * 4].split())
    return spelled_out(words if len(words) <= width else f"{words[: width - 1]}…")


def _conversation(rewind: Rewind) -> str:
    if not rewind.moves_conversation:
        return "The conversation stays as it is."
    return "The conversation returns to where it was." if rewind.action == "redo" else "The conversation goes back too."


def _commit(head: str) -> str:
    return (
        head[:12] if re.fullmatch("[0-9a-f]+", head) else f"the empty branch {shown(head.removeprefix('refs/heads/'))}"
    )

"""Works out how to take changes back without losing what has happened to the same files since."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from deepcli.undo.diffs import merge
from deepcli.undo.index import Index
from deepcli.undo.nodes import FOLDER, Change, Node, bare, by_path, is_folder, lineage, parent_of


@dataclass
class Plan:
    moves: list[Change] = field(default_factory=list[Change])
    """From what is there now to what will be."""
    merged: set[str] = field(default_factory=set[str])
    """Edited since, elsewhere in the file. Those edits stay."""
    conflicts: set[str] = field(default_factory=set[str])
    """Changed since, in a way that cannot be kept. They have a move only if the plan was forced."""
    left_out: set[str] = field(default_factory=set[str])
    occupied: set[str] = field(default_factory=set[str])
    """Folders that would go, and stay for the sake of other files in them."""

    def steps(self) -> list[Change]:
        """The moves in the order to make them: removals from the leaves up, then the rest from the root down."""
        clearing = [move for move in self.moves if move.before and not _can_become(move.before, move.after)]
        cleared = {move.path for move in clearing}
        making = [replace(move, before=None) if move.path in cleared else move for move in self.moves if move.after]
        making.sort(key=lambda move: bool(move.after and move.after.inode))  # these writes show under other names too
        return [replace(move, after=None) for move in reversed(clearing)] + making

    def overwriting(self) -> list[Change]:
        """The steps that destroy later work."""
        return [step for step in self.steps() if not self.conflicts.isdisjoint(lineage(step.path))]


class _Conflict(Exception):
    pass


def plan_undo(index: Index, changes: Iterable[Change], *, force: bool = False) -> Plan:
    return _Planner(index, by_path(changes), force).plan()


class _Planner:
    def __init__(self, index: Index, chains: dict[str, list[Change]], force: bool) -> None:
        self._index, self._chains, self._force = index, chains, force
        self._plan = Plan()
        self._targets: dict[str, Node | None] = {}

    def plan(self) -> Plan:
        self._index.observe(self._chains)
        for path, chain in self._chains.items():
            self._aim(path, chain)
        for path in [path for path, target in self._targets.items() if target]:
            self._make_way(path)
        for path in sorted(self._targets, reverse=True):
            if is_folder(self._present(path)) and not is_folder(self._targets[path]):
                self._vacate(path)
        for path, target in sorted(self._targets.items()):
            if (present := self._present(path)) != target:
                inferred = any(change.inferred for change in self._chains.get(path, []))
                self._plan.moves.append(Change(path, present, target, inferred=inferred))
        return self._plan

    def _aim(self, path: str, chain: list[Change]) -> None:
        """Decide what `path` should become, by its own history alone."""
        original, last, present = chain[0].before, chain[-1].after, self._present(path)
        if present == bare(original):
            return
        lost_folder = original is not None and original.is_opaque and not is_folder(present)
        if lost_folder or not _is_restorable(original) or not _is_restorable(last):
            self._plan.left_out.add(path)
            return
        target = present
        try:
            for change in reversed(chain):
                target = self._step_back(target, bare(change.before), bare(change.after))
        except _Conflict:
            self._override(path, bare(original))
            return
        self._targets[path] = target
        if target != bare(original) and target != present:
            self._plan.merged.add(path)

    def _step_back(self, present: Node | None, before: Node | None, after: Node | None) -> Node | None:
        if present in (before, after):
            return before
        if is_folder(before) and is_folder(after):
            return present
        if is_folder(present) and (is_folder(before) or is_folder(after)):
            return before  # a folder's mode alone is not worth stopping for
        if not (present and before and after) or not all(n.is_file and n.is_saved for n in (present, before, after)):
            raise _Conflict
        db = self._index.db
        merged = merge(db.load(after.content), db.load(present.content), db.load(before.content))
        if merged is None:
            raise _Conflict
        return Node(before.mode if present.mode == after.mode else present.mode, db.save(merged), present.inode)

    def _make_way(self, path: str) -> None:
        """What is restored needs folders above it. It is never written through a link."""
        for folder in lineage(parent_of(path)):
            if is_folder(final := self._final(folder)):
                return
            if is_folder(present := self._present(folder)) and final is None:
                self._targets[folder] = present
            elif final is None:
                self._targets[folder] = FOLDER
            elif not self._override(folder, FOLDER):
                del self._targets[path]
                return

    def _vacate(self, folder: str) -> None:
        """A folder can go only if all that it holds goes too."""
        staying = [path for path in self._children(folder) if path not in self._targets or self._targets[path]]
        if not staying:
            return
        target = self._targets.pop(folder)
        if target is None:
            node = self._index.node(folder)
            (self._plan.left_out if node and node.is_opaque else self._plan.occupied).add(folder)
            return
        self._plan.conflicts.add(folder)
        if self._force:
            held = list(self._descendants(folder))
            if all((node := self._present(path)) and node.is_saved for path in held):
                self._targets |= dict.fromkeys(held) | {folder: target}
            else:
                self._plan.left_out.add(folder)

    def _override(self, path: str, target: Node | None) -> bool:
        """Note a conflict. If forced, aim at `target` all the same, provided that a redo could undo that."""
        self._plan.conflicts.add(path)
        if self._force and not _is_restorable(self._present(path)):
            self._plan.left_out.add(path)
        elif self._force:
            self._targets[path] = target
            return True
        return False

    def _present(self, path: str) -> Node | None:
        return bare(self._index.node(path))

    def _final(self, path: str) -> Node | None:
        return self._targets[path] if path in self._targets else self._present(path)

    def _children(self, folder: str) -> list[str]:
        return [f"{folder}/{name}" for name in self._index.tree.names(folder)]

    def _descendants(self, folder: str) -> Iterator[str]:
        self._index.observe(children := self._children(folder))
        for path in children:
            yield path
            if is_folder(self._present(path)):
                yield from self._descendants(path)


def _is_restorable(node: Node | None) -> bool:
    return node is None or node.is_folder or node.is_saved


def _can_become(node: Node, target: Node | None) -> bool:
    return target is not None and node.is_folder == target.is_folder

"""Keeps the store within its limits of age and size."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from deepcli.undo import limits
from deepcli.undo.database import Database
from deepcli.undo.leases import ALIVE, end_of

JOURNAL, LEASES = "journal.db", "leases"
DAY = 24 * 60 * 60

_PRESENT = "SELECT json_extract(node, '$[1]') FROM files"
_VERSIONS = """
    SELECT call, json_extract(before, '$[1]') AS digest FROM changes WHERE before IS NOT NULL
    UNION ALL SELECT call, json_extract(after, '$[1]') FROM changes WHERE after IS NOT NULL"""


def has_grown(db: Database) -> bool:
    return db.value("SELECT added_since_pruning FROM totals") > limits.MAX_HISTORY_BYTES // 10


def is_due(db: Database) -> bool:
    return has_grown(db) or time.time() - db.value("SELECT pruned FROM totals") > DAY


def prune(db: Database) -> None:
    """Forget the calls that are too old, then the oldest until the rest fit, then the contents that nothing needs."""
    with db.transaction():
        cutoff = max(time.time() - limits.MAX_AGE_DAYS * DAY, _newest_that_does_not_fit(db))
        db.run("DELETE FROM calls WHERE started <= ? AND lease IS NULL", cutoff)
        db.run(f"DELETE FROM blobs WHERE digest NOT IN ({_PRESENT} UNION SELECT digest FROM ({_VERSIONS}))")
        db.run("UPDATE totals SET added_since_pruning = 0, pruned = ?", time.time())
    db.shrink()


def _newest_that_does_not_fit(db: Database) -> float:
    """Its start. A version counts against the newest call that needs it, and the very newest call always stays."""
    started = db.value(
        f"""WITH versions AS (
            SELECT digest, max(started) AS needed FROM ({_VERSIONS}) JOIN calls ON calls.id = call
            WHERE digest NOT IN ({_PRESENT}) GROUP BY digest)
        SELECT max(needed) FROM (
            SELECT needed, sum(length(data)) OVER (ORDER BY needed DESC) AS total
            FROM versions JOIN blobs USING (digest))
        WHERE total > ? AND needed < (SELECT max(needed) FROM versions)""",
        limits.MAX_HISTORY_BYTES,
    )
    return started or 0


def prune_projects(store: Path) -> None:
    """Delete the journals that no one has used for too long, then the least recently used until the rest fit."""
    projects: list[tuple[float, int, Path]] = []
    for folder in store.iterdir():
        with suppress(OSError):
            files = [file.stat() for file in folder.glob(f"{JOURNAL}*")] or [folder.stat()]
            projects.append((max(file.st_mtime for file in files), sum(file.st_size for file in files), folder))
    total = 0
    for used, size, folder in sorted(projects, reverse=True):
        total += size
        if (total > limits.MAX_STORE_BYTES or _is_old(used)) and not _is_in_use(folder):
            shutil.rmtree(folder, ignore_errors=True)
            total -= size


def prune_leases(folder: Path) -> None:
    """Those of ended processes. Call it after a snapshot, which has taken what it needs from them."""
    for lease in folder.glob(f"{LEASES}/*"):
        with suppress(OSError):
            if end_of(lease) != ALIVE and time.time() - lease.stat().st_mtime > DAY:
                lease.unlink()


def _is_old(used: float) -> bool:
    return time.time() - used > limits.MAX_AGE_DAYS * DAY


def _is_in_use(folder: Path) -> bool:
    return any(end_of(lease) == ALIVE for lease in folder.glob(f"{LEASES}/*"))

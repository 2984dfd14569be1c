"""Rolling snapshots, retention and the sums of turns. A write starts this in the background when it is due."""

import os
import shutil
import sys
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from loopx.operations.site import Site, upkeep_stamp
from loopx.operations.transaction import PROJECT
from loopx.providers import keepsakes
from loopx.providers.approvals import project_state_dir
from loopx.providers.environment import child_env
from loopx.providers.location import STORE_DIR
from loopx.store import ledger, queries
from loopx.store.engine import Connection

MINUTE, DAY = 60, 86_400
RECENT_SNAPSHOTS, DAILY_SNAPSHOTS, SNAPSHOT_BYTES = 8, 7, 1 << 30
KEPT_BACKUPS = 10
LOG_FILES, LOG_BYTES = 2000, 256 << 20
RECEIPT_DAYS = ORPHAN_DAYS = 30


def _follow_move(root: str, store: str) -> None:
    """Take over the snapshots of the folder that this one used to be."""
    for old in keepsakes.roots():
        if os.path.exists(lifeline := keepsakes.lifeline(old)) and os.path.samefile(lifeline, store):
            if keepsakes.is_tied(old):
                continue  # the same folder by another mount
            os.makedirs(keepsakes.snapshot_dir(root), 0o700, exist_ok=True)
            for path in keepsakes.copies(old)[1:]:
                shutil.move(path, keepsakes.snapshot_dir(root))
            os.unlink(lifeline)
            os.unlink(project_state_dir(old) + "/project.json")


def tie_lifeline(root: str) -> bool:
    """False if there can be none, as when the project and HOME are on different file systems."""
    from loopx.store.copies import dated_path

    store, lifeline = f"{root}/{STORE_DIR}/state.db", keepsakes.lifeline(root)
    with suppress(OSError):
        if os.path.exists(lifeline) and not keepsakes.is_tied(root):
            os.rename(lifeline, dated_path(keepsakes.snapshot_dir(root), "former", ".db"))
        if os.stat(store).st_nlink > 1 and not keepsakes.is_tied(root):
            _follow_move(root, store)
        os.link(store, lifeline)
    return keepsakes.is_tied(root)


def postpone(root: str) -> None:
    """With no lifeline, snapshots are all that `git clean` leaves, so they come as often as their cost allows."""
    store, pause = Path(root, STORE_DIR, "state.db"), 15 * MINUTE
    if store.exists() and not keepsakes.is_tied(root):
        pause = min(pause, MINUTE * (1 + store.stat().st_size // (20 << 20)))
    (stamp := Path(upkeep_stamp(root))).touch()
    os.utime(stamp, (time.time() + pause,) * 2)


def start(site: Site) -> None:
    """A process that cannot write outside the project leaves the work due, for one that can."""
    with suppress(OSError):
        os.makedirs(outside := project_state_dir(site.root), 0o700, exist_ok=True)
        if os.access(outside, os.W_OK):
            postpone(site.root)
            detached = 'cd /; "$0" -m loopx.operations.upkeep "$1" </dev/null >/dev/null 2>&1 &'
            env = child_env(LOOPX_DATABASE_URL=os.environ.get("LOOPX_DATABASE_URL", ""))
            shell = os.posix_spawn("/bin/sh", ["sh", "-c", detached, sys.executable, site.root], env, setsid=True)
            os.waitpid(shell, 0)


def _newest_first(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: -path.stat().st_mtime_ns)


def _trim(paths: list[Path], count: int, size: float = float("inf")) -> None:
    """Delete from the first file that passes either bound, but never the newest two."""
    for index, path in enumerate(paths):
        size -= path.stat().st_size
        if index >= count or (size < 0 and index > 1):
            path.unlink()


def snapshot(root: str, db: Connection) -> None:
    from loopx.store.copies import dated_path, write_backup

    folder = keepsakes.snapshot_dir(root)
    db.checkpoint()  # so that the lifeline is never behind a snapshot
    write_backup(db, dated_path(folder, "snapshot"))
    found = [Path(path) for path in keepsakes.copies(root) if path.startswith(folder)]
    last_of_day = {path.name[:8]: path for path in reversed(found)}
    kept = {*found[:RECENT_SNAPSHOTS], *sorted(last_of_day.values())[-DAILY_SNAPSHOTS:]}
    _trim(sorted(found, key=lambda path: path not in kept), len(kept), SNAPSHOT_BYTES)


def _drop_old_receipts(db: Connection) -> None:
    after, oldest = "", db.now() - RECEIPT_DAYS * DAY * 1000
    while page := queries.documents(db, PROJECT, "receipt", limit=2000, after=after):
        after = page[-1][0]
        if old := [name for name, body in page if body["at"] < oldest]:
            db.begin(True)
            for name in old:
                queries.drop_document(db, PROJECT, "receipt", name)
            db.commit()


def tally_turns(db: Connection) -> None:
    for goal_id, _ in queries.goal_states(db):
        while upto := ledger.next_to_tally(db, goal_id):
            db.begin(True)
            if queries.goal(db, goal_id, lock=True):
                ledger.tally(db, goal_id, upto)
            db.commit()


def _drop_leftovers(site: Site) -> None:
    store_dir, now = Path(site.store_dir), time.time()
    _trim(_newest_first(store_dir.glob("logs/*/*.log")), LOG_FILES, LOG_BYTES)
    _trim(_newest_first(store_dir.glob("backups/[0-9]*")), KEPT_BACKUPS)
    for folder in (store_dir, store_dir / "backups", Path(keepsakes.snapshot_dir(site.root))):
        for path in folder.glob(".partial-*"):
            if path.stat().st_mtime < now - DAY:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
    for root in keepsakes.roots():
        # A lifeline means the same disk as HOME, so the folder is deleted and not just unmounted.
        lifeline = Path(keepsakes.lifeline(root))
        if not os.path.exists(root) and lifeline.exists() and lifeline.stat().st_ctime < now - ORPHAN_DAYS * DAY:
            shutil.rmtree(lifeline.parent)


def perform(site: Site) -> None:
    if site.engine != "server":
        with closing(site.open()) as db:
            if site.engine == "sqlite":
                keepsakes.remember(site.root, {"engine": "sqlite"})
                tie_lifeline(site.root)
                snapshot(site.root, db)
            _drop_old_receipts(db)
            tally_turns(db)
    _drop_leftovers(site)


if __name__ == "__main__":
    os.nice(10)
    perform(Site(sys.argv[1]))

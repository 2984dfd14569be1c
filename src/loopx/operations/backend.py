"""Runs an operation as one transaction: lock, read the clock, check the idempotency key, decide, store."""

import time
from collections.abc import Callable
from typing import Any, Protocol

from loopx.kernel.codec import plain, typed
from loopx.kernel.errors import LoopXError, NotFound, Refused, StoreError
from loopx.operations.caller import Caller
from loopx.operations.declare import AGENT, Operation, R, step
from loopx.operations.transaction import PROJECT, Holding, NeedsWrite, Tx
from loopx.store import queries
from loopx.store.engine import Conflict, Connection, Unreachable

Receipt = tuple[str, str]
"""An idempotency key, and the digest of the request that it stands for."""
_UNREMARKABLE = ("no_turn", "no_work", "unprepared", "ambiguous_goal")
RETRY_SECONDS = 60
FIRST_CONTACT_SECONDS = 10
"""A server that has never answered is more likely down than restarting."""


class Watcher(Protocol):
    def changed(self, timeout: float) -> bool: ...
    def close(self) -> None: ...


class Backend(Protocol):
    """Where operations run: on a database, or on a server."""

    needs_network: bool
    noticed: bool
    """A message went into the outbox."""

    def execute(
        self, op: Operation[..., R], caller: Caller, args: dict[str, Any], receipt: Receipt | None, dry_run: bool
    ) -> R: ...
    def watch(self, caller: Caller | None = None, for_work: bool = False) -> Watcher:
        """A backend may leave out changes beyond the caller's goals and, `for_work`, those that give it none."""

    def close(self) -> None: ...


class DatabaseBackend:
    def __init__(
        self, connect: Callable[[], Connection], clock: Callable[[], int] | None = None, needs_network: bool = False
    ) -> None:
        self.connect, self.clock, self.needs_network = connect, clock, needs_network
        self.noticed = self._reached = False
        self.claimed: Holding | None = None
        """The latest claim, as it was then."""
        self._timer: Any = None
        self._checkpointed = -1.0
        self._idle: list[Connection] = []

    def watch(self, caller: Caller | None = None, for_work: bool = False) -> Watcher:
        started = time.monotonic()
        while True:
            try:
                return self.connect()
            except Conflict as conflict:
                self._pause(conflict, started)

    def close(self) -> None:
        if timer := self._timer:
            self._timer = None
            timer.cancel()
        while db := self._pooled():
            db.close()

    def checkpoint_soon(self) -> None:
        """At once, or within a second if writes come faster than that."""
        if self._timer:
            return
        if (wait := self._checkpointed + 1 - time.monotonic()) <= 0:
            self._checkpoint()
        else:
            from threading import Timer

            self._timer = timer = Timer(wait, self._checkpoint)
            timer.daemon = True
            timer.start()

    def _checkpoint(self) -> None:
        self._timer, self._checkpointed = None, time.monotonic()
        if db := self._pooled():
            db.checkpoint()
            self._idle.append(db)

    def _pooled(self) -> Connection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _pause(self, conflict: Conflict, started: float) -> None:
        if (waited := time.monotonic() - started) > (RETRY_SECONDS if self._reached else FIRST_CONTACT_SECONDS):
            raise given_up(conflict) from conflict
        time.sleep(min(waited, 0.5))

    def execute(
        self, op: Operation[..., R], caller: Caller, args: dict[str, Any], receipt: Receipt | None, dry_run: bool
    ) -> R:
        write, started = op.writes, None
        while True:
            db = self._pooled()
            try:
                db = db or self.connect()
                self._reached = True
                return self._serve(Tx(db, caller, write, self.clock, args), op, args, receipt, dry_run)
            except NeedsWrite:
                write = True
            except Conflict as conflict:
                if db:
                    db.close()
                db = None
                if isinstance(conflict, Unreachable):
                    self.close()  # the others in the pool went down with it
                self._pause(conflict, started := started or time.monotonic())
            finally:
                if db:
                    self._idle.append(db)

    def _serve(self, tx: Tx, op: Operation[..., R], args: dict[str, Any], receipt: Receipt | None, dry: bool) -> R:
        try:
            return self._attempt(tx, op, args, receipt, dry)
        except LoopXError as error:
            if tx.goal_id:
                error.next_command = on_goal(error.next_command, tx.goal_id)
                if op.writes and not dry and not tx.keep_on_refusal and _is_remarkable(error):
                    self._record_refusal(Tx(tx.db, tx.caller, True, self.clock, {}), tx.goal_id, error)
            raise

    def _attempt(self, tx: Tx, op: Operation[..., R], args: dict[str, Any], receipt: Receipt | None, dry: bool) -> R:
        db = tx.db
        db.begin(tx.write)
        try:
            if receipt and (earlier := _recall(tx, receipt)):
                replayed: R = typed(op.returns, earlier["reply"])
                return replayed
            try:
                result = op.fn(tx, **args)
                if op.writes and tx.goal_id:
                    _fence_and_renew(tx)
            except Refused:
                if tx.keep_on_refusal and not dry:
                    tx.flush()
                    db.commit()
                raise
            if receipt and not queries.add_document(db, PROJECT, "receipt", receipt[0], _body(tx, receipt, result)):
                raise Conflict("the same request is running twice")
            if tx.write and not dry:
                tx.flush()
                db.commit()
                self.noticed |= tx.noticed
                self.claimed = tx.claimed or self.claimed
            return result
        finally:
            db.rollback()

    def _record_refusal(self, tx: Tx, goal_id: str, error: LoopXError) -> None:
        try:
            tx.db.begin(True)
            tx.use(goal_id)
            tx.event("refused", f"{error.code}: {error.reason}", turn_id=tx.caller.turn_id)
            tx.flush()
            tx.db.commit()
        except (LoopXError, Conflict):
            pass  # the caller needs the refusal itself more than this trouble
        finally:
            tx.db.rollback()


def given_up(conflict: Conflict) -> StoreError:
    if isinstance(conflict, Unreachable):
        return StoreError("store_unreachable", str(conflict), "loopx doctor")
    return StoreError("store_busy", f"The store kept failing: {conflict}", "loopx doctor")


def _is_remarkable(error: LoopXError) -> bool:
    return isinstance(error, Refused) and not isinstance(error, NotFound) and error.code not in _UNREMARKABLE


def _fence_and_renew(tx: Tx) -> None:
    """A superseded turn may write nothing, and any write by a holder renews its lease."""
    turn = tx.own_turn
    if turn and turn.state == "lost" and turn.turn_id == tx.caller.turn_id:
        raise superseded(turn.turn_id, turn.outcome)
    holds = turn and turn.state == "live" and (tx.caller.turn_id or not turn.needs_id)
    if turn and holds and turn.expires_at < tx.now + turn.lease:
        tx.save_turn(turn, expires_at=tx.now + turn.lease)


def superseded(turn_id: str, outcome: str | None) -> Refused:
    return Refused("turn_superseded", f"Turn {turn_id} no longer holds its todo ({outcome}); stop working on it.")


def on_goal(command: str, goal_id: str) -> str:
    """Make a suggested command run as printed in a project with several goals."""
    project_wide = ("loopx goal list", "loopx doctor", "loopx start-goal", "loopx connect", "loopx restore")
    if not command.startswith("loopx ") or "--goal-id" in command or "--help" in command:
        return command
    before, dashes, after = command.partition(" -- ")
    return command if command.startswith(project_wide) else f"{before} --goal-id {goal_id}{dashes}{after}"


def in_project(command: str, root: str) -> str:
    """Make a suggested command run as printed from another folder."""
    from shlex import quote

    if not command.startswith("loopx ") or command.startswith("loopx --project "):
        return command
    return f"loopx --project {quote(root)} {command.removeprefix('loopx ')}"


def _body(tx: Tx, receipt: Receipt, reply: Any) -> dict[str, Any]:
    return {"request": receipt[1], "reply": plain(reply), "at": tx.now}


def _recall(tx: Tx, receipt: Receipt) -> dict[str, Any] | None:
    if tx.write:
        tx.db.lock(f"receipt {receipt[0]}")
    earlier: dict[str, Any] | None = queries.document(tx.db, PROJECT, "receipt", receipt[0])
    if earlier and earlier["request"] != receipt[1]:
        raise Refused("idempotency_conflict", f"The key {receipt[0]!r} was already used for a different request.")
    return earlier


@step(AGENT, writes=False)
def recall(tx: Tx, key: str, request: str) -> dict[str, Any] | None:
    return _recall(tx, (key, request))


@step(AGENT)
def remember(tx: Tx, key: str, request: str, reply: Any) -> None:
    _recall(tx, (key, request))
    queries.put_documents(tx.db, PROJECT, "receipt", [(key, _body(tx, (key, request), reply))])

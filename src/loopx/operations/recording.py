"""The store's side of a writeback: the rules on evidence and on closing a todo."""

from collections.abc import Sequence
from typing import Any

from loopx.kernel.errors import Refused
from loopx.kernel.lanes import unfinished
from loopx.kernel.records import CLOSED, Entry, Goal, Grade, Status, Todo, Turn, Words
from loopx.kernel.text import line, plural, tail
from loopx.kernel.tuples import Record
from loopx.operations import graph, leases
from loopx.operations.declare import AGENT, step
from loopx.operations.leases import Usage
from loopx.operations.transaction import Tx
from loopx.providers.trees import text_digest
from loopx.store import queries


class Report(Record):
    """What the agent says."""

    todo_id: str | None = None
    status: str | None = None
    evidence: str | None = None
    handoff: str | None = None
    next_todos: Words = ()
    usage: Usage | None = None
    """Given to settle the turn as well."""


class Observation(Record):
    """What LoopX saw for itself."""

    fingerprint: str
    changed: str | None
    change_digest: str | None
    breach: dict[str, tuple[str | None, str | None]]
    checks: Sequence[Entry] = ()
    tree: str | None = None
    """The whole tree after the checks."""
    moved: bool = False
    """The files changed while the checks ran."""
    next_base: str | None = None
    presumes: tuple[str, str | None] | None = None
    """The turn and its base, if the store was not asked first. They must still hold, and need `nothing_to_judge`."""


class Written(Record):
    goal_id: str
    todo_id: str
    turn_id: str | None
    status: Status
    grade: Grade | None
    new_evidence: bool
    added_todo_ids: list[str]
    slots_spent: int | None
    """None until the turn is settled."""
    goal_status: str
    verification_due: bool
    goal_note: str | None
    next_command: str

    def __str__(self) -> str:
        proof = "verified" if self.grade == "verified" else f"unverified: {self.grade or 'no evidence'}"
        news = "new evidence recorded" if self.new_evidence else "nothing new"
        state = "in review" if self.status == "review" else self.status
        rows = [f"{self.todo_id} is {state} ({proof if self.status == 'done' else news})."]
        rows += [f"Added {todo_id}." for todo_id in self.added_todo_ids]
        rows += [f"Turn settled: {plural(self.slots_spent, 'slot')} spent."] if self.slots_spent is not None else []
        return "\n".join([*rows, *filter(None, [self.goal_note]), f"Next: {self.next_command}"])


def required_checks(tx: Tx, todo: Todo) -> Words:
    """The commands that must pass before this todo closes."""
    rules = tx.goal.rules
    if todo.purpose == "plan":
        from loopx.operations.aftermath import has_planned

        return () if has_planned(tx) else rules.checks
    return () if todo.purpose == "repair" else tuple(dict.fromkeys(filter(None, (todo.check, *rules.guards))))


def _still_holds(todo: Todo, turn: Turn) -> bool:
    return (
        todo.turn_id == turn.turn_id
        and not turn.pending
        and (todo.status in ("claimed", "blocked") or turn.state == "expired")
    )


def _refuse_barrier(tx: Tx, todo: Todo) -> None:
    goal = tx.goal
    if todo.purpose in ("work", "guard") and (todo.holds or todo.waits or goal.global_gates or goal.parent_id):
        from loopx.operations.obstacles import barrier

        if refusal := barrier(tx, todo):
            raise refusal


def _checks_to_run(tx: Tx, todo: Todo, turn: Turn) -> Words:
    checked_at_landing = tx.goal.branch and not turn.isolated
    return () if checked_at_landing else required_checks(tx, todo)


def fenced(goal: Goal, todo: Todo) -> bool:
    """Whether some path is off limits to this todo."""
    return bool(goal.rules.protect or goal.breaches or goal.rules.scope or todo.scope or "gated" in goal.lanes)


def nothing_to_judge(goal: Goal, todo: Todo, report: Report) -> bool:
    """Whether a writeback only has to see which files changed."""
    checked = report.status == "done" and (todo.check or goal.rules.guards or todo.purpose != "work")
    return not checked and not fenced(goal, todo) and report.todo_id in (None, todo.todo_id)


@step(AGENT, writes=False)
def inspect(tx: Tx, todo_id: str | None, closing: bool, adds: bool = False) -> tuple[Goal, Todo, Turn, Words]:
    """The caller's turn, and the checks to run. It refuses early what would be refused after them."""
    turn = leases.unsettled_turn(tx, todo_id)
    todo = tx.todo(turn.todo_id)
    closing = closing and _still_holds(todo, turn) and not (adds and todo.purpose == "plan")
    if closing and not tx.goal.breaches:
        _refuse_barrier(tx, todo)
    return tx.goal, todo, turn, _checks_to_run(tx, todo, turn) if closing else ()


def premise(turn: Turn) -> tuple[str, str | None]:
    return turn.turn_id, turn.base_tree


def _presumed_wrongly() -> Refused:
    return Refused("unprepared", "The turn or its rules changed since the claim.")


@step(AGENT)
def record(tx: Tx, report: Report, seen: Observation) -> Written:
    db, named = tx.db, report.todo_id or ""
    tx.expect(lambda _: (queries.todo(db, named), queries.digests(db, named), queries.dependant_ids(db, named, 1)))
    if seen.presumes and not ((own := tx.own_turn) and own.state == "live" and seen.presumes == premise(own)):
        raise _presumed_wrongly()
    turn = leases.live_turn(tx)
    todo = tx.todo(turn.todo_id)
    if seen.presumes and not nothing_to_judge(tx.goal, todo, report):
        raise _presumed_wrongly()
    holds_it = _still_holds(todo, turn)
    _refuse_misplaced_status(report, todo, turn, holds_it)
    closing = report.status == "done" and holds_it
    todo, refusal = _hold_against_scope(tx, todo, turn, seen)
    if closing and not refusal:
        _refuse_barrier(tx, todo)
    # A plan's todos are what lets it close. Any other todo's successors wait until its checks have passed.
    added = _add_next(tx, todo, report.next_todos) if todo.purpose == "plan" and not refusal else []
    grade, is_new, progress = _store_evidence(tx, todo, turn, report, seen)
    edits: dict[str, Any] = {"grade": grade, "touched": todo.touched or bool(seen.changed)} if holds_it else {}
    marks: dict[str, Any] = {
        "written_at": tx.now,
        "expires_at": tx.now + turn.lease,
        "base_tree": seen.next_base or turn.base_tree,
        "validated": turn.validated or is_new,
        "progress": turn.progress or (progress and (holds_it or bool(seen.changed))),
        "pending": None if refusal else turn.pending,
    }
    if closing and (refusal := refusal or _refusal_to_close(tx, todo, turn, seen, grade)):
        graph.save(tx, todo, **edits)
        tx.save_turn(turn, **marks, failed=not _guard_is_under_repair(tx, todo, seen))
        tx.event("completion_refused", f"{refusal.code}: {refusal.reason}", todo.todo_id, turn.turn_id)
        tx.keep_on_refusal = True
        raise refusal
    added = added or _add_next(tx, todo, report.next_todos)
    if todo.submitter and (closing or report.status == "rejected"):
        tx.emit("on_review", todo, closing, report.evidence or report.handoff or "")
    if closing:
        todo, pending = _close(tx, todo, turn, seen, edits)
        marks |= {"validated": True, "progress": True, "failed": False, "pending": pending}
    else:
        todo = _leave_unfinished(tx, todo, turn, report, seen, edits)
    if report.usage and todo.status == "done" and not turn.runner:
        return written(tx, todo, leases.settle(tx, turn, report.usage, closed_with=marks), is_new, added)
    turn = tx.save_turn(turn, **marks)
    if report.usage:
        turn = leases.settle_or_leave_to_runner(tx, turn, report.usage)
        todo = todo if todo.status in CLOSED else tx.todo(todo.todo_id)
    return written(tx, todo, turn, is_new, added)


def _refuse_misplaced_status(report: Report, todo: Todo, turn: Turn, holds_it: bool) -> None:
    if report.status not in (None, "done") and not holds_it:
        reason = f"{todo.todo_id} is already {turn.pending or todo.status}."
        raise Refused("todo_closed", reason, "loopx quota spend-slot")
    if report.status == "rejected" and not todo.submitter:
        reason = f"{todo.todo_id} is not in review, so there is nothing to reject."
        raise Refused("not_in_review", reason, "loopx todo update")


def _hold_against_scope(tx: Tx, todo: Todo, turn: Turn, seen: Observation) -> tuple[Todo, Refused | None]:
    if seen.tree and (tx.goal.rules.scope or todo.scope) and not turn.isolated:
        from loopx.operations.documents import LAST_SEEN

        LAST_SEEN.put(tx, f"{turn.machine}:{turn.workdir}", (seen.tree, tx.now))
    if not seen.breach and not tx.goal.breaches:
        return todo, None
    from loopx.operations import breaches

    refusal = breaches.note(tx, seen.breach, turn)
    return tx.todo(todo.todo_id), refusal


def _guard_is_under_repair(tx: Tx, todo: Todo, seen: Observation) -> bool:
    """Then its failure is no attempt of this todo's."""
    failed = seen.checks[-1].command if seen.checks else None
    return bool(todo.purpose == "work" and tx.goal.first_id and failed in tx.goal.rules.guards)


def _leave_unfinished(tx: Tx, todo: Todo, turn: Turn, report: Report, seen: Observation, edits: dict[str, Any]) -> Todo:
    news = line(report.evidence or seen.changed or report.handoff or "nothing new", 200)
    kind = {"rejected": "review_rejected", "blocked": "todo_blocked"}.get(report.status or "", "todo_updated")
    tx.event(kind, news, todo.todo_id, turn.turn_id)
    if report.status == "rejected":
        return graph.save(tx, todo, status="open", submitter=None, grade=None, attempts=todo.attempts + 1)
    return graph.save(tx, todo, **edits, status="blocked" if report.status == "blocked" else todo.status)


def written(tx: Tx, todo: Todo, turn: Turn | None, is_new: bool = False, added: Sequence[str] = ()) -> Written:
    goal = tx.goal
    settled = turn is None or turn.ended_at is not None
    following = f"loopx quota should-run --goal-id {goal.goal_id}"
    if turn and not settled:
        following = "loopx status" if turn.runner else f"loopx quota spend-slot --turn-id {turn.turn_id}"
    elif todo.status == "landing":
        following = f"loopx run --goal-id {goal.goal_id}"
    return Written(
        goal.goal_id,
        todo.todo_id,
        turn and turn.turn_id,
        (turn.pending if turn and not settled else None) or todo.status,
        todo.grade,
        is_new,
        list(added),
        turn.slots if turn and settled else None,
        goal.status,
        verification_due(goal),
        None,
        leases.as_caller(tx, following),
    )


def verification_due(goal: Goal) -> bool:
    in_the_way = unfinished(goal) or goal.open_gates or goal.global_gates or goal.replan
    return goal.verify_due and goal.status == "active" and not in_the_way


def _store_evidence(
    tx: Tx, todo: Todo, turn: Turn, report: Report, seen: Observation
) -> tuple[Grade | None, bool, bool]:
    """Store what is new. Gives the todo's best grade short of `verified`, and whether there was news and progress."""
    words = (report.evidence or "").strip()
    offered = []
    if seen.changed and not todo.submitter:
        offered.append(Entry("evidence", f"Changed {seen.changed}", "observed", digest=seen.change_digest))
    if report.status == "rejected":
        offered.append(
            Entry("failure", f"Review rejected: {words or report.handoff}", digest=text_digest(turn.turn_id))
        )
    elif words:
        offered.append(Entry("evidence", words, "reported", digest=text_digest(*words.lower().split())))
    offered += [
        entry._replace(digest=text_digest(entry.command, entry.exit_code, entry.fingerprint)) for entry in seen.checks
    ]
    grade, is_new, progress = todo.grade, False, False
    said = queries.digests(tx.db, todo.todo_id) if offered else ()
    for entry in offered:
        fresh = entry.digest not in said
        if fresh or entry.command:
            tx.append(todo.todo_id, entry._replace(turn_id=turn.turn_id, fingerprint=seen.fingerprint))
        if entry.grade in ("observed", "reported") and grade in (None, "reported"):
            grade = entry.grade
        is_new |= fresh and (entry.kind == "evidence" or report.status == "rejected")
        progress |= (
            fresh and (entry.grade != "reported" or not todo.check) and not (entry.command and entry.kind == "failure")
        )
    if report.handoff:
        tx.set(handoff_seq=tx.append(todo.todo_id, Entry("handoff", report.handoff, turn_id=turn.turn_id)).seq)
    return grade, is_new, progress


def _refusal_to_close(tx: Tx, todo: Todo, turn: Turn, seen: Observation, grade: Grade | None) -> Refused | None:
    again, guards = f"loopx todo update --status done --turn-id {turn.turn_id}", tx.goal.rules.guards
    if failed := next((entry for entry in seen.checks if entry.kind == "failure"), None):
        is_guard = failed.command in guards and failed.command != todo.check
        if is_guard and not turn.isolated:
            tx.set(guard_tree=seen.tree, failing_guard=failed.command)
        what, last = "guard" if is_guard else "check", failed.text.strip().rpartition("\n")[2]
        reason = (
            f"The {what} `{line(failed.command or '', 120)}` exited {failed.exit_code}, so {todo.todo_id} stays open."
        )
        reason += f" It ended with: {line(last, 200)}" if last else ""
        output = "".join(tail(failed.text, 1500).splitlines(keepends=True)[-25:])
        return Refused(f"{what}_failed", reason, again, exit_code=failed.exit_code, output=output)
    if tuple(entry.command for entry in seen.checks) != _checks_to_run(tx, todo, turn):
        return Refused("checks_changed", "The checks changed while they ran, so they must run again.", again)
    if todo.purpose == "plan" and not seen.checks:
        from loopx.operations.aftermath import has_planned

        if not has_planned(tx):
            reason = "A planning todo closes only by adding todos, opening a gate or passing acceptance."
            return Refused("plan_empty", reason, "loopx todo add --help")
    if todo.purpose == "work" and not todo.check and grade is None:
        reason = (
            f"{todo.todo_id} has no check, no file changed and nothing was reported; say what was done with --evidence."
        )
        return Refused("evidence_required", reason, "loopx todo update --help")
    return next(filter(None, tx.emit("before_done", todo, turn)), None)


def _close(tx: Tx, todo: Todo, turn: Turn, seen: Observation, edits: dict[str, Any]) -> tuple[Todo, Status | None]:
    """Close the todo, or move it to review or landing. In a worktree, that waits for the runner's commit."""
    goal = tx.goal
    proven = seen.checks and (todo.check or todo.purpose != "work")
    edits |= {"grade": "verified" if proven else edits["grade"], "fingerprint": seen.fingerprint, "stale": False}
    if seen.checks and goal.rules.guards and todo.purpose != "plan" and not goal.branch:
        tx.set(guard_tree=seen.tree, failing_guard=None)
    if turn.isolated and todo.check and not todo.submitter:
        edits["touched"] = True  # the check may rest on ignored files, so only the branch can prove it
    status: Status = "done"
    if todo.purpose == "work" and (todo.review or goal.rules.review) and not todo.submitter:
        status, edits["submitter"] = "review", turn.agent_id
    elif goal.branch and edits["touched"]:
        status = "landing"
    if status == "done" and todo.purpose in ("plan", "repair"):
        from loopx.operations.aftermath import close_first

        return close_first(tx, todo, "done", **edits), None
    if status == "done":
        return graph.close(tx, todo, "done", **edits), None
    tx.event(f"todo_{status}", line(todo.text, 200), todo.todo_id, turn.turn_id)
    if turn.isolated:
        return graph.save(tx, todo, **edits, status="claimed"), status
    return graph.save(tx, todo, **edits, status=status), None


def _add_next(tx: Tx, todo: Todo, texts: Words) -> list[str]:
    if not texts:
        return []
    from loopx.operations.todos import add

    after = (todo.todo_id,) if todo.purpose == "work" else ()
    existing = {child.text for child in queries.children(tx.db, todo.todo_id)}
    return [add(tx, text=text, after=after).todo_id for text in texts if text not in existing]

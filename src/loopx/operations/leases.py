"""The life of a turn after its claim: who holds it, when it expires, and what it costs."""

from typing import Any

from loopx.kernel import quota, stalls
from loopx.kernel.errors import Refused
from loopx.kernel.lanes import unfinished
from loopx.kernel.records import Todo, Turn
from loopx.kernel.text import plural
from loopx.kernel.tuples import Record
from loopx.operations import graph
from loopx.operations.backend import superseded
from loopx.operations.budgets import budgets, first_limit, reserve
from loopx.operations.transaction import Tx
from loopx.store import queries


class Usage(Record):
    """What a turn used. None is unknown or, for slots, the turn's minutes."""

    slots: int | None = None
    tokens: int | None = None
    usd: float | None = None


def own_turn(tx: Tx, todo_id: str | None = None) -> Turn:
    """The turn that the caller means, which no successor has replaced. It may have expired or been settled."""
    turn = tx.own_turn
    todo = tx.todo(todo_id) if todo_id else None
    if turn is None or (todo and todo.todo_id != turn.todo_id):
        if todo and todo.status == "claimed" and todo.turn_id:
            raise held_by(tx.turn(todo.turn_id))
        wanted = f" --todo-id {todo.todo_id}" if todo else ""
        reason = f"{tx.agent_id} holds no turn{f' on {todo.todo_id}' if todo else ''}."
        raise Refused("no_turn", reason, as_caller(tx, f"loopx todo claim{wanted}"))
    if turn.state == "lost":
        raise superseded(turn.turn_id, turn.outcome)
    if turn.needs_id and turn.ended_at is None and not tx.caller.turn_id:
        reason = (
            f"Another session named {turn.agent_id} held a turn before; pass the --turn-id that your claim printed."
        )
        raise Refused("turn_id_required", reason)
    return turn


def parent_turn(tx: Tx) -> Turn | None:
    """The turn from whose todo the caller's new todos derive. The owner has none unless they name it."""
    turn = tx.own_turn
    return turn if turn and turn.ended_at is None and (tx.caller.turn_id or not tx.is_owner) else None


def held_by(turn: Turn) -> Refused:
    reason = f"{turn.todo_id} is held by {turn.agent_id}."
    return Refused("todo_held", reason, f"loopx todo show --todo-id {turn.todo_id}", holder=turn.agent_id)


def as_caller(tx: Tx, command: str) -> str:
    return f"{command} --agent-id {tx.caller.agent_id}" if tx.caller.agent_id else command


def unsettled_turn(tx: Tx, todo_id: str | None = None) -> Turn:
    turn = own_turn(tx, todo_id)
    if turn.ended_at is not None:
        raise Refused("no_turn", f"Turn {turn.turn_id} has ended.", as_caller(tx, "loopx todo claim"))
    return turn


def live_turn(tx: Tx, todo_id: str | None = None) -> Turn:
    """The caller's turn. One that expired comes back to life if its todo and its slot are still free."""
    turn = unsettled_turn(tx, todo_id)
    if turn.state == "live":
        return turn
    from loopx.operations.readiness import overlapping_holder

    todo = tx.todo(turn.todo_id)
    if rival := overlapping_holder(tx, todo):
        reason = f"Turn {turn.turn_id} expired, and {rival} now holds an overlapping scope."
        raise Refused("scope_held", reason, f"loopx todo show --todo-id {rival}")
    slots = int(not turn.slots and not turn.free)
    if slots and (limit := first_limit(tx, counts_turn=False)[1]):
        raise Refused("throttled", f"Turn {turn.turn_id} expired. {limit.reason}", limit.next_command)
    reserve(tx, slots, 0, 0)
    if todo.status in ("open", "review"):
        graph.save(tx, todo, status="claimed")
    tx.event("turn_revived", "", todo.todo_id, turn.turn_id)
    return tx.save_turn(turn, state="live", expires_at=tx.now + turn.lease, reserved_slots=slots)


def sweep(tx: Tx) -> None:
    """End the leases that have run out, and start the todos whose time has come."""
    goal_id, wakes = tx.goal.goal_id, []
    for turn in queries.unsettled_turns(tx.db, goal_id):
        if turn.state == "live" and turn.expires_at > tx.now:
            wakes.append(turn.expires_at)
        elif turn.state == "live":
            _expire(tx, turn)
    for todo in queries.due(tx.db, goal_id, "scheduled", tx.now):
        graph.save(tx, todo, due_at=None)
    wakes += [todo.due_at or 0 for todo in queries.due(tx.db, goal_id, "scheduled", limit=1)]
    tx.set(due_at=min(wakes, default=None))


def _expire(tx: Tx, turn: Turn) -> None:
    todo = tx.todo(turn.todo_id)
    if todo.status != "claimed" or todo.turn_id != turn.turn_id:
        settle(tx, turn, outcome="expired", until=turn.written_at)
        return
    tx.save_turn(turn, state="expired", **charge(tx, turn, Usage(), turn.written_at or turn.started_at))
    tx.event("turn_expired", turn.agent_id, todo.todo_id, turn.turn_id)
    todo = graph.save(tx, todo, status="review" if todo.submitter else "open")
    if stalls.worn_out(tx.goal, todo):
        from loopx.operations import holds

        holds.park(tx, todo)


def charge(tx: Tx, turn: Turn, usage: Usage, until: int, overran: bool = False) -> dict[str, Any]:
    """Return a turn's reservation and book what it has used beyond what is booked. Gives the turn's new fields."""
    slots = turn.slots
    if (turn.validated or overran) and not turn.free and turn.ended_at is None:
        by_clock = quota.slots_for(tx.goal.rules, until - turn.started_at)
        # A runner cuts the turn to its reservation; the seconds that it then spends on checks are its own.
        slots = max(slots, usage.slots or (min(by_clock, turn.reserved_slots or 1) if turn.runner else by_clock))
    tokens = turn.tokens if usage.tokens is None else max(usage.tokens, turn.tokens or 0)
    usd = turn.usd if usage.usd is None else max(usage.usd, turn.usd or 0)
    for goal in budgets(tx):
        goal = goal._replace(
            slots=goal.slots + slots - turn.slots,
            spent_since=goal.spent_since if goal.slots or slots == turn.slots else tx.now,
            tokens=goal.tokens + (tokens or 0) - (turn.tokens or 0),
            usd=round(goal.usd + (usd or 0) - (turn.usd or 0), 9),
            unmetered=goal.unmetered - (turn.tokens is None and tokens is not None),
            unpriced=goal.unpriced - (turn.usd is None and usd is not None),
            reserved_slots=goal.reserved_slots - turn.reserved_slots,
            reserved_tokens=goal.reserved_tokens - turn.reserved_tokens,
            reserved_usd=round(goal.reserved_usd - turn.reserved_usd, 9),
        )
        tx.put_goal(goal)
        if slots > turn.slots:
            queries.add_spend(tx.db, goal.goal_id, tx.now, goal.slots)
    return {
        "slots": slots,
        "tokens": tokens,
        "usd": usd,
        "reserved_slots": 0,
        "reserved_tokens": 0,
        "reserved_usd": 0.0,
    }


def settle(
    tx: Tx,
    turn: Turn,
    usage: Usage | None = None,
    outcome: str = "ended",
    lost: bool = False,
    until: int | None = None,
    closed_with: dict[str, Any] | None = None,
) -> Turn:
    """End a turn: book it, release its todo, and draw the consequences. For an ended turn, only book late usage.

    `closed_with` are the turn's unsaved changes from a writeback that left its todo done.
    """
    usage, stored, marks = usage or Usage(), turn, closed_with or {}
    if turn.ended_at is not None:
        if usage.tokens is not None or usage.usd is not None:
            from loopx.store.ledger import untally

            untally(tx.db, turn)
        return tx.save_turn(turn, **charge(tx, turn, usage, turn.ended_at))
    turn = turn._replace(**marks)
    until = max(until or ((turn.written_at or turn.started_at) if turn.state == "expired" else tx.now), turn.started_at)
    booked = charge(tx, turn, usage, until, overran=outcome == "timeout")
    ended = {"state": "lost" if lost else "settled", "ended_at": until, "outcome": outcome}
    turn = tx.save_turn(stored, **marks, **ended, **booked)
    tx.set(busy=tx.goal.busy + until - turn.started_at)
    tx.event(
        "turn_lost" if lost else "turn_settled", f"{outcome}, {plural(turn.slots, 'slot')}", turn.todo_id, turn.turn_id
    )
    if turn.progress and (tx.goal.stalled or tx.goal.parked):
        tx.set(stalled=0, parked=0)
    if not closed_with and (todo := tx.todo(turn.todo_id)).turn_id == turn.turn_id and todo.status != "done":
        from loopx.operations.aftermath import unfinished_turn

        unfinished_turn(tx, turn, todo)
    _notice_limit(tx)
    tx.emit("on_settle", turn)
    return turn


def settle_or_leave_to_runner(tx: Tx, turn: Turn, usage: Usage) -> Turn:
    """A runner's turn lasts until its process ends, so an agent's own figures are only booked."""
    if not turn.runner or turn.ended_at is not None:
        return settle(tx, turn, usage)
    # What is booked now comes out of the reservation, or it would count twice.
    tokens = min(turn.reserved_tokens, max((usage.tokens or 0) - (turn.tokens or 0), 0))
    usd = min(turn.reserved_usd, max((usage.usd or 0) - (turn.usd or 0), 0))
    part = turn._replace(validated=False, reserved_slots=0, reserved_tokens=tokens, reserved_usd=usd)
    booked = charge(tx, part, usage, tx.now)
    left = {"reserved_tokens": turn.reserved_tokens - tokens, "reserved_usd": round(turn.reserved_usd - usd, 9)}
    return tx.save_turn(turn, tokens=booked["tokens"], usd=booked["usd"], **left)


def _notice_limit(tx: Tx) -> None:
    if tx.goal.limit_noticed or tx.goal.reserved_slots or not unfinished(tx.goal):
        return
    if any(quota.reached(goal, goal.slots) for goal in budgets(tx)) and (limit := first_limit(tx)[1]):
        tx.set(limit_noticed=True)
        tx.event("limit_reached", limit.reason)
        tx.notice("limit", limit.reason)


def dispossess(tx: Tx, todo: Todo, outcome: str) -> Todo:
    """End the turn, live or expired, that could still write back on `todo`."""
    turn = tx.turn(todo.turn_id) if todo.turn_id else None
    if turn is None or turn.ended_at is not None:
        return todo
    mine = tx.own_turn is not None and tx.own_turn.turn_id == turn.turn_id and turn.state == "live"
    if (mine and turn.runner) or (turn.state == "live" and todo.status != "claimed"):
        return todo  # it has written back, or its runner will settle it
    settle(tx, turn, outcome=outcome, lost=not mine)
    return tx.todo(todo.todo_id)


def cancel(tx: Tx, todo: Todo, reason: str) -> Todo:
    return graph.close(tx, dispossess(tx, todo, "released"), "cancelled", reason)

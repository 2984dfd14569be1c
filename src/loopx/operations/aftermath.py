"""What follows a turn that ends with its todo still unfinished, and the todos that LoopX makes by itself."""

from collections.abc import Sequence
from typing import Literal

from loopx.kernel import stalls
from loopx.kernel.lanes import unfinished, unfinished_lanes
from loopx.kernel.records import KERNEL, Todo, Turn
from loopx.kernel.text import line, plural
from loopx.operations import graph, holds
from loopx.operations.transaction import Tx
from loopx.store import queries

_TALK, _TALK_TURNS = "words alone", 200
_PLAN = (
    "Plan the work: read what you need, then add small todos, each with a --check that fails now and passes once it "
    "is done, and with --after where order matters. Leave the work itself to later turns. If only the owner can "
    "settle something, open a gate."
)
_REPAIR = (
    "Find a way forward for the blocked work. Add the todos that it needs (todo add --blocks ID), reopen what is no "
    "longer blocked (todo edit --todo-id ID --status open), replace a rejected approach (todo supersede --todo-id ID "
    "--text ...), or open a gate. What is still blocked after this turn goes to the owner."
)


def first_todo(tx: Tx, purpose: Literal["plan", "repair", "guard"], text: str, details: str) -> Todo:
    """Add a todo that every other todo waits for."""
    todo = Todo(tx.new_id("todo"), tx.goal.goal_id, text, details=details, purpose=purpose, priority=0)
    tx.set(first_id=todo.todo_id)
    return tx.acting_as(KERNEL, lambda: graph.insert(tx, [todo])[0])


def planning_todo(tx: Tx) -> Todo:
    return first_todo(tx, "plan", "Plan the next todos for the objective", _PLAN)


def repair_todo(tx: Tx) -> Todo:
    goal_id = tx.goal.goal_id
    lines = [
        f"- {gate.gate_id} was rejected: {line(gate.question)}" for gate in queries.gates(tx.db, goal_id, "rejected", 3)
    ]
    for todo in queries.lane(tx.db, goal_id, "stuck", 6) + queries.lane(tx.db, goal_id, "gated", 4):
        if todo.status == "blocked":
            why = next((entry.text for entry in queries.entries(tx.db, todo.todo_id, 1)), "no reason given")
            lines.append(f"- {todo.todo_id} is blocked: {line(todo.text, 80)} ({line(why, 120)})")
    return first_todo(tx, "repair", "Unblock the work", "\n".join([_REPAIR, *lines]))


def has_planned(tx: Tx) -> bool:
    """Whether a planning todo has led to other todos or to a question."""
    return unfinished(tx.goal) > 1 or any(g.kind == "question" for g in queries.gates(tx.db, tx.goal.goal_id, "open"))


def close_first(tx: Tx, todo: Todo, status: Literal["done", "cancelled"], **changes: object) -> Todo:
    """Close a planning or repair todo."""
    planned = unfinished(tx.goal) > 1
    if todo.purpose == "plan":
        tx.set(verify_due=not has_planned(tx))
    todo = graph.close(tx, todo, status, "", **changes)
    if todo.purpose == "repair":
        tx.set(replan=False)
        holds.ask_about_stuck(tx)
    refused_plans = [gate.gate_id for gate in holds.rejections(tx, [], True) if gate.kind == "plan"]
    if planned and tx.goal.rules.approve_plan and (todo.purpose == "plan" or refused_plans):
        goal = tx.goal
        lanes = unfinished_lanes(goal.lanes)
        plan = sorted((t for lane in lanes for t in queries.lane(tx.db, goal.goal_id, lane, 50)), key=lambda t: t.seq)
        details = "\n".join(f"- {line(t.text, 200)} (check: {t.check or 'none'})" for t in plan[:50])
        question = f"The plan has {plural(unfinished(goal), 'todo')}. Start on it?"
        holds.open_gate(tx, question, kind="plan", everything=True, details=details, subject=" ".join(refused_plans))
    return todo


def unfinished_turn(tx: Tx, turn: Turn, todo: Todo) -> None:
    neutral = turn.outcome in stalls.NEUTRAL_OUTCOMES
    status = turn.pending or ("review" if todo.submitter else "open")
    todo = graph.save(
        tx,
        todo,
        status=status if todo.status == "claimed" or (turn.pending and todo.status != "cancelled") else todo.status,
        attempts=todo.attempts + (turn.failed and not neutral and not turn.pending),
        turns=todo.turns - (turn.outcome in ("limited", "bad_login", "interrupted") and todo.turns > 0),
    )
    if neutral or turn.pending:
        return
    if todo.status != "cancelled" and (todo.purpose == "repair" or (todo.purpose == "plan" and has_planned(tx))):
        close_first(tx, todo, "cancelled" if todo.purpose == "repair" else "done")
        return
    stalled, parked, consequence = stalls.judge(tx.goal, todo, turn)
    tx.set(stalled=stalled, parked=parked)
    if consequence in ("park", "park_and_stop") or (
        todo.status == "blocked" and todo.purpose != "work" and not todo.holds
    ):
        holds.park(tx, todo)
    if consequence in ("stop", "park_and_stop") and not holds.open_of_kind(tx, "stall"):
        cause = (
            f"{plural(stalled, 'turn')} in a row, the last a recovery turn, made no progress"
            if consequence == "stop"
            else f"{plural(parked, 'todo')} in a row were parked with no progress between them"
        )
        holds.open_gate(tx, f"The goal has stopped: {cause}. Carry on?", kind="stall", everything=True)


def _has_substance(todo: Todo) -> bool:
    return todo.touched or (todo.grade == "verified" and todo.purpose == "work")


def hold_if_all_talk(tx: Tx, added: Sequence[Todo]) -> None:
    """Closing a todo counts as progress, so an agent that feeds itself todos with no check would never stall."""
    new = [todo for todo in added if not (todo.check or todo.watch) and todo.role == "agent" and todo.status == "open"]
    goal_id, most = tx.goal.goal_id, tx.goal.rules.stall_turns
    if tx.is_owner or not new or sum(not _has_substance(todo) for todo in queries.done(tx.db, goal_id, most)) < most:
        return
    talk, since = [], 0
    for turn in queries.turns(tx.db, goal_id, _TALK_TURNS):
        if _has_substance(todo := tx.todo(turn.todo_id)):
            break
        if (todo.status, todo.purpose, todo.turn_id) == ("done", "work", turn.turn_id):
            talk.append(todo)
            since = turn.seq
    since = max([since, *[gate.seq for gate in queries.gates(tx.db, goal_id, "approved") if gate.subject == _TALK]])
    # A list that was there before the talk began ends by itself, and a monitor's todos come from outside.
    fed = [t for t in talk if t.seq > since and not t.by_owner and not (t.parent_id and tx.todo(t.parent_id).watch)]
    if len(fed) < most:
        return
    if gate := next((gate for gate in holds.open_of_kind(tx, "parked") if gate.subject == _TALK), None):
        holds.hold(tx, gate, [todo.todo_id for todo in new])
        return
    question = (
        f"Agents added {plural(len(fed), 'todo')} and closed them on words alone, with no check and no changed file. "
        f'Proceed with "{line(new[0].text)}", or cancel it?'
    )
    holds.open_gate(tx, question, new, "parked", options=("proceed", "cancel"), subject=_TALK)

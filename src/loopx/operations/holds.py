"""Gates, and the todos that they hold."""

from collections.abc import Iterable, Sequence
from typing import Any

from loopx.kernel.lanes import unfinished_lanes
from loopx.kernel.records import CLOSED, KERNEL, Entry, Gate, Todo
from loopx.kernel.scope import overlap
from loopx.kernel.text import line, plural
from loopx.operations import catalog, graph
from loopx.operations.transaction import Tx
from loopx.store import queries
from loopx.store.tables import GATES

# These gates are about one todo's own trouble, so they do not spread to derived todos or overlapping scopes.
NARROW = ("parked", "stuck", "dependency", "approval", "breach")
RETRY_OR_CANCEL = ("retry", "cancel")


def open_gate(tx: Tx, question: str, todos: Sequence[Todo] = (), kind: str = "question", **fields: Any) -> Gate:
    """`fields` are those of Gate. A kind such as `issue-fix:publish` calls that capability's `on_answer`."""
    scope = () if kind in NARROW else tuple(dict.fromkeys(glob for todo in todos for glob in todo.scope))
    author = tx.actor if kind == "question" else kind.partition(":")[0] if ":" in kind else KERNEL
    gate = Gate(
        tx.new_id("gate"), tx.goal.goal_id, tx.next_seq(), question, author, tx.now, kind, scope=scope, **fields
    )
    GATES.insert(tx.db, [gate])
    _count(tx, gate, 1)
    held = [todo.todo_id for todo in todos]
    if kind not in NARROW:
        for todo_id in held:
            held += [child.todo_id for child in queries.children(tx.db, todo_id)]
        if scope:
            lanes = unfinished_lanes(tx.goal.lanes)
            held += queries.overlapping(tx.db, gate.goal_id, lanes, scope)
    hold(tx, gate, held)
    tx.event("gate_opened", f"{gate.gate_id}: {line(question, 300)}", held[0] if held else None)
    tx.notice("stall" if kind in ("stall", "parked") else "gate", question, gate.gate_id)
    return gate


def _count(tx: Tx, gate: Gate, sign: int) -> None:
    goal = tx.goal
    tx.set(
        open_gates=goal.open_gates + sign * (gate.status == "open"),
        global_gates=goal.global_gates + sign * (gate.everything and gate.status in ("open", "rejected")),
        changed_at=tx.now,
    )


def save(tx: Tx, old: Gate, **changes: Any) -> Gate:
    new = old._replace(**changes)
    GATES.update(tx.db, old, new)
    _count(tx, old, -1)
    _count(tx, new, 1)
    if old.status == "rejected" and not queries.gates(tx.db, old.goal_id, "rejected", 1):
        tx.set(replan=False)
    return new


def hold(tx: Tx, gate: Gate, todo_ids: Iterable[str]) -> None:
    for todo in map(tx.todo, todo_ids):
        if todo.status not in CLOSED and queries.hold(tx.db, gate.gate_id, todo.todo_id):
            graph.save(tx, todo, holds=todo.holds + 1)


def _release(tx: Tx, gate: Gate, todo: Todo, **changes: Any) -> Todo:
    queries.unhold(tx.db, gate.gate_id, todo.todo_id)
    return graph.loosen(tx, todo, holds=todo.holds - 1, **changes)


def inherit(tx: Tx, todos: Sequence[Todo]) -> None:
    """Put new or edited todos behind the gates on their parents and on scopes that they overlap."""
    goal = tx.goal
    if not goal.open_gates and not goal.lanes.get("gated") and not goal.lanes.get("claimed"):
        return
    scoped = queries.scoped_gates(tx.db, goal.goal_id) if any(todo.scope for todo in todos) else []
    parents = {todo.parent_id for todo in todos if todo.parent_id}
    above = {i: [gate for gate in queries.gates_holding(tx.db, i) if gate.kind not in NARROW] for i in parents}
    for todo in todos:
        for gate in above.get(todo.parent_id or "", []) + [g for g in scoped if overlap(todo.scope, g.scope)]:
            hold(tx, gate, [todo.todo_id])


def withdraw(tx: Tx, gate: Gate, why: str) -> None:
    """Close a gate whose question has become moot."""
    if gate.status in ("open", "rejected"):
        save(tx, gate, status="withdrawn" if gate.status == "open" else "replaced")
        for todo in map(tx.todo, queries.held_ids(tx.db, gate.gate_id)):
            _release(tx, gate, todo)
        tx.event("gate_withdrawn", f"{gate.gate_id}: {why}")


def open_of_kind(tx: Tx, *kinds: str) -> list[Gate]:
    return queries.open_gates_of_kind(tx.db, tx.goal.goal_id, kinds) if tx.goal.open_gates else []


def withdraw_kind(tx: Tx, kind: str) -> None:
    for gate in open_of_kind(tx, kind):
        withdraw(tx, gate, "the work has changed")


def free_cancelled(tx: Tx, todo: Todo) -> Todo:
    for gate in queries.gates_holding(tx.db, todo.todo_id):
        todo = release_one(tx, gate, todo)
    return todo


def release_one(tx: Tx, gate: Gate, todo: Todo) -> Todo:
    """Take a todo from behind a gate, and withdraw the gate if that was its last."""
    todo = _release(tx, gate, todo)
    if not gate.everything and not queries.held_ids(tx.db, gate.gate_id, 1):
        withdraw(tx, gate, "it holds nothing any more")
    return todo


def ask_about_cancelled(tx: Tx, cancelled: Todo, dependant_ids: Sequence[str]) -> None:
    if waiting := [todo for todo in map(tx.todo, dependant_ids) if todo.status not in CLOSED]:
        question = (
            f'"{line(cancelled.text)}" was cancelled, and {plural(len(waiting), "todo")} waited for it, such as '
            f'"{line(waiting[0].text)}". Proceed without it, or cancel them too?'
        )
        open_gate(tx, question, waiting, "dependency", options=("proceed", "cancel"), subject=cancelled.todo_id)


def _last_word(tx: Tx, todo: Todo) -> str:
    entries = queries.entries(tx.db, todo.todo_id, 20)
    last = next((entry for entry in entries if entry.kind == "failure"), entries[0] if entries else None)
    if last is None:
        return ""
    return f"`{last.command}` exited {last.exit_code}:\n{last.text}" if last.command else last.text


def park(tx: Tx, todo: Todo) -> None:
    spent = f"{plural(todo.attempts, 'failed attempt')} in {plural(todo.turns, 'turn')}"
    # LoopX would only make its own todos again, so cancelling them is no way out.
    otherwise = {"work": "cancel it", "guard": "first fix or clear the guard"}.get(todo.purpose, "add todos yourself")
    question = f'"{line(todo.text)}" is parked after {spent}. Retry it, with a hint as the reason, or {otherwise}?'
    options = RETRY_OR_CANCEL if todo.purpose == "work" else RETRY_OR_CANCEL[:1]
    open_gate(tx, question, [todo], "parked", options=options, details=_last_word(tx, todo))


def ask_about_stuck(tx: Tx) -> None:
    if stuck := queries.lane(tx.db, tx.goal.goal_id, "stuck"):
        others = f" and {plural(len(stuck) - 1, 'other')}" if len(stuck) > 1 else ""
        question = (
            f'No agent could unblock "{line(stuck[0].text)}"{others}. Retry, with a hint as the reason, or cancel?'
        )
        details = "\n".join(f"{line(todo.text)}: {line(_last_word(tx, todo), 300)}" for todo in stuck[:20])
        open_gate(tx, question, stuck, "stuck", options=RETRY_OR_CANCEL, details=details)


def rejections(tx: Tx, todos: Sequence[Todo], everything: bool) -> list[Gate]:
    """The rejected gates that a new question about the same work would lift, if approved."""
    gates = [gate for todo in todos if todo.holds for gate in queries.gates_holding(tx.db, todo.todo_id)]
    if everything and tx.goal.global_gates:
        gates += [gate for gate in queries.gates(tx.db, tx.goal.goal_id, "rejected") if gate.everything]
    return list({gate.gate_id: gate for gate in gates if gate.status == "rejected"}.values())


def settle_gate(tx: Tx, gate: Gate, answer: str, reason: str | None) -> Gate:
    """Record the owner's answer, which is `reject`, `approve` or an option, and let it take effect."""
    rejected = answer == "reject"
    status = "rejected" if rejected else "approved"
    gate = save(tx, gate, status=status, answer=answer, reason=reason, answered_by=tx.actor, answered_at=tx.now)
    tx.event("gate_answered", f"{gate.gate_id}: {answer}" + (f" ({line(reason, 300)})" if reason else ""))
    decision = describe_answer(gate)
    if gate.kind not in (*NARROW, "stall") or (reason and gate.everything) or rejected:
        tx.set(decisions=(decision, *tx.goal.decisions[:2]))
    held = queries.held_ids(tx.db, gate.gate_id)
    for todo in map(tx.todo, held):
        if gate.kind != "approval" or rejected:
            tx.append(todo.todo_id, Entry("decision", decision))
        if not rejected:
            _let_go(tx, gate, todo)
        elif todo.status in ("open", "review"):
            graph.save(tx, todo, status="blocked")
    if rejected:
        tx.set(replan=bool(held) or gate.everything or tx.goal.replan, stalled=0)
    elif gate.kind in ("stall", "parked"):
        tx.set(stalled=0, parked=0)
    elif gate.everything and gate.kind in ("question", "plan"):
        for earlier in rejections(tx, [], True):
            if earlier.gate_id in (gate.subject or ""):
                withdraw(tx, earlier, f"{gate.gate_id} replaces it")
    if gate.kind in ("acceptance", "breach"):
        asker = catalog.load("operations.verification" if gate.kind == "acceptance" else "operations.breaches")
        asker.on_answer(tx, gate)
    elif ":" in gate.kind:
        catalog.capability(gate.kind.partition(":")[0]).on_answer(tx, gate)
    tx.emit("on_decision", gate)
    return gate


def _let_go(tx: Tx, gate: Gate, todo: Todo) -> None:
    for earlier in rejections(tx, [todo], False):
        if gate.kind == "question" and earlier.gate_id in (gate.subject or ""):
            todo = release_one(tx, earlier, todo)
            if earlier.kind == "dependency" and earlier.subject:
                todo = graph.unlink(tx, todo, tx.todo(earlier.subject))
    fresh_start = {"attempts": 0, "turns": 0} if gate.kind in ("parked", "stuck") else {}
    todo = _release(tx, gate, todo, **fresh_start)
    if todo.status in CLOSED:
        return
    if gate.kind in NARROW and gate.answer == "cancel":
        from loopx.operations.leases import cancel

        cancel(tx, todo, gate.reason or "The owner cancelled it.")
    elif gate.kind == "dependency" and gate.subject:
        graph.unlink(tx, todo, tx.todo(gate.subject))


def describe_answer(gate: Gate) -> str:
    reason = f" ({line(gate.reason, 400)})" if gate.reason else ""
    return f"{line(gate.question, 200)} Answer: {gate.answer}{reason}"

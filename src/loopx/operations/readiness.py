"""Gathers the facts for a decision, and puts the decision into the form that scripts read."""

from typing import Literal

from loopx.kernel import quota
from loopx.kernel.decision import Facts, State, Verdict, decide, wait_for
from loopx.kernel.errors import StoreError
from loopx.kernel.lanes import base_lane, unsuited
from loopx.kernel.records import Action, Agent, Gate, Goal, Todo
from loopx.kernel.scope import overlap
from loopx.kernel.text import clip, line
from loopx.kernel.times import iso, iso_or_none, span
from loopx.kernel.tuples import Record
from loopx.operations.backend import on_goal
from loopx.operations.budgets import budgets, first_limit
from loopx.operations.context import Context
from loopx.operations.declare import READ, procedure, step
from loopx.operations.transaction import PROJECT, Tx
from loopx.store import queries

Takes = Literal["all", "work", "reviews"]
MAX_SCOPE_SCAN = 1000
_SHOWN_GATES = 3


class SelectedTodo(Record):
    todo_id: str
    text: str
    priority: str


class GateRef(Record):
    gate_id: str
    question: str


class Quota(Record):
    compute: float
    allowed_slots: int
    spent_slots: int
    reserved_slots: int


class SchedulerHint(Record):
    action: Literal["run_now", "wait", "stop"]
    wait_seconds: int | None
    next_eligible_at: str | None
    reset_token: str


class Decision(Record):
    """Whether to run. After a claim it also carries the turn."""

    should_run: bool
    decision: Literal["run", "skip"]
    state: State
    effective_action: Action | None
    reason: str
    goal_id: str | None
    selected_todo: SelectedTodo | None
    gates: list[GateRef]
    gates_omitted: int
    blocked_action_scope: str | None
    quota: Quota
    scheduler_hint: SchedulerHint
    next_command: str
    todo_id: str | None = None
    turn_id: str | None = None
    lease_expires_at: str | None = None
    brief: str | None = None

    def __str__(self) -> str:
        todo, hint = self.selected_todo, self.scheduler_hint
        if self.turn_id:
            held = f"Claimed {self.todo_id} as {self.turn_id}, until {self.lease_expires_at}."
            task = f"\n{self.brief}" if self.brief else f"{todo and todo.text}\nNext: {self.next_command}"
            return f"{held}\n{task}"
        action = f" ({self.effective_action})" if self.should_run else ""
        rows = [f"{self.decision}: {self.state}{action}. {self.reason}"]
        rows += [f"Todo: {todo.todo_id} [{todo.priority}] {line(todo.text, 160)}"] if todo else []
        rows += [f"Gate: {g.gate_id} {line(g.question)}" for g in self.gates if g.gate_id not in self.reason]
        rows += [f"({self.gates_omitted} more: loopx gate list)"] if self.gates_omitted else []
        wait = f"; ask again in {span(hint.wait_seconds * 1000)}" if hint.wait_seconds else ""
        rows += [f"Slots: {self.quota.spent_slots} of {self.quota.allowed_slots} spent{wait}"]
        return "\n".join([*rows, f"Next: {self.next_command}"])


def asker(tx: Tx, host: str | None = None) -> Agent:
    name = tx.own_turn.agent_id if tx.own_turn else tx.agent_id
    agent = queries.agent(tx.db, name) or Agent(name)
    return agent._replace(host=host) if host else agent


def holding_gates(tx: Tx) -> list[Gate]:
    """The first open gates or, with none open, a rejected one that still holds work. Goal-wide gates come first."""
    found: list[Gate] = []
    for goal in budgets(tx):
        own = goal is tx.goal
        gates = queries.gates(tx.db, goal.goal_id, "open", _SHOWN_GATES) if goal.open_gates else []
        if goal.global_gates > sum(gate.everything for gate in gates) and len(gates) < _SHOWN_GATES:
            gates += queries.gates(tx.db, goal.goal_id, "rejected", 1)
        if own and not gates and goal.lanes.get("gated"):
            gates = queries.gates_holding(tx.db, queries.lane(tx.db, goal.goal_id, "gated", 1)[0].todo_id)
        found += [gate for gate in gates if own or gate.everything]
        if not goal.inherits_gates:
            break
    return sorted(found, key=lambda gate: (gate.status != "open", not gate.everything))[:_SHOWN_GATES]


def all_gated(tx: Tx) -> bool:
    for goal in budgets(tx):
        if goal.global_gates or not goal.inherits_gates:
            return bool(goal.global_gates)
    return False


def _held_scopes(tx: Tx) -> list[tuple[str, tuple[str, ...]]]:
    goal = tx.goal
    lanes = [lane for lane in ("claimed", "landing") if lane in goal.lanes]
    return [pair for lane in lanes for pair in queries.lane_scopes(tx.db, goal.goal_id, lane) if pair[1]]


def overlapping_holder(tx: Tx, todo: Todo) -> str | None:
    if todo.conflicted and (rivals := set(queries.conflicted_in_flight(tx.db, todo.goal_id)) - {todo.todo_id}):
        return min(rivals)
    held = _held_scopes(tx) if todo.scope else []
    return next((i for i, scope in held if i != todo.todo_id and overlap(todo.scope, scope)), None)


def _best_todo(tx: Tx, agent: Agent, takes: Takes, gates: list[Gate]) -> Todo | None:
    goal = tx.goal
    if goal.first_id:
        first = tx.todo(goal.first_id)
        stopped = any(g.everything and (g.status == "open" or first.purpose != "repair") for g in gates)
        return first if first.lane == "ready" and not stopped and takes != "reviews" else None
    safe_only, best = all_gated(tx), []
    for lane in goal.lanes:
        if base_lane(lane) == "ready" and not unsuited(lane, agent.agent_id, agent.capabilities, takes, safe_only):
            head = queries.lane(tx.db, goal.goal_id, lane, 1)
            if head and head[0].conflicted and queries.conflicted_in_flight(tx.db, goal.goal_id):
                continue
            if head and overlapping_holder(tx, head[0]):
                taken = [glob for _, scope in _held_scopes(tx) for glob in scope]
                queue = queries.lane_scopes(tx.db, goal.goal_id, lane, MAX_SCOPE_SCAN)
                free = next((todo_id for todo_id, scope in queue if not overlap(scope, taken)), None)
                head = [tx.todo(free)] if free else []
            elif not head:
                reason = f"Goal {goal.goal_id} counts todos in lane {lane!r}, but has none there."
                raise StoreError("store_damaged", reason, "loopx doctor --repair")
            best += head
    return min(best, key=lambda todo: (todo.priority, todo.seq), default=None)


def gather(tx: Tx, agent: Agent, takes: Takes = "all", wanted: Todo | None = None) -> Facts:
    goal, turn = tx.goal, tx.own_turn
    gates = holding_gates(tx) if goal.open_gates or goal.global_gates or goal.parent_id or "gated" in goal.lanes else []
    spent, limit = first_limit(tx)
    if not limit and agent.host and (until := queries.document(tx.db, PROJECT, "host_limit", agent.host) or 0) > tx.now:
        limit = quota.Limit(
            f"The provider of {agent.host} is at its limit until {iso(until)}.", "loopx status", until, True
        )
    held = turn if turn and turn.state == "live" and turn.written_at is None else None
    todo = tx.todo(held.todo_id) if held else wanted or _best_todo(tx, agent, takes, gates)
    if turn and turn.state == "live" and not todo and (own := tx.todo(turn.todo_id)).status == "claimed":
        todo = own if own.turn_id == turn.turn_id and not own.holds and not all_gated(tx) else None
    facts = Facts(goal, tx.now, spent, limit, held, todo, gates)
    if todo and goal.stalled < goal.rules.stall_turns:
        return facts
    from loopx.operations.obstacles import first_obstacle, wakes_at

    return facts._replace(obstacle=None if gates else first_obstacle(tx, agent, takes), wakes_at=wakes_at(tx))


def present(tx: Tx, facts: Facts, verdict: Verdict) -> Decision:
    goal, todo, wait = facts.goal, facts.todo, wait_for(verdict, facts)
    command = on_goal(verdict.next_command, goal.goal_id)
    if verdict.action and tx.caller.agent_id:
        command += f" --agent-id {tx.caller.agent_id}"
    gates = [GateRef(gate.gate_id, clip(gate.question, 160)) for gate in facts.gates if gate.status == "open"]
    token = f"{verdict.state}-{goal.changed_at:x}"
    return Decision(
        verdict.action is not None,
        "run" if verdict.action else "skip",
        verdict.state,
        verdict.action,
        verdict.reason,
        goal.goal_id,
        SelectedTodo(todo.todo_id, clip(todo.text, 400), f"P{todo.priority}") if todo and verdict.action else None,
        gates,
        max(goal.open_gates - len(gates), 0),
        verdict.blocked_scope,
        Quota(goal.rules.compute, quota.allowed_slots(goal.rules), facts.spent_slots, goal.reserved_slots),
        SchedulerHint(verdict.hint, wait and -(-wait // 1000), iso_or_none(verdict.until), token),
        command,
    )


def branch_to_merge(goal: Goal) -> str | None:
    """The branch that `loopx land` would merge. Work for a pull request is merged elsewhere."""
    return None if "issue-fix" in goal.uses else goal.branch


def polls_due(tx: Tx) -> bool:
    goal = tx.goal
    return (
        goal.status == "active"
        and goal.rules.compute > 0
        and "watching" in goal.lanes
        and bool(queries.due(tx.db, goal.goal_id, "watching", tx.now, 1))
    )


@step(READ)
def consider(tx: Tx) -> tuple[Decision, bool]:
    """The decision, and whether a monitor is due. Runs no stored command."""
    facts = gather(tx, asker(tx))
    return present(tx, facts, decide(facts)), polls_due(tx)


@procedure("quota should-run", READ)
def should_run(ctx: Context, *, exit_code: bool = False) -> Decision:
    """Decide whether the next turn should run, and on which todo.

    Monitors that are due are polled first. Nothing is claimed or spent.

    exit_code: Exit with 3 instead of 0 when the answer is no.
    $ loopx quota should-run --format json
    """
    try:
        decision, due = consider(ctx)
        if due and ctx.caller.role != READ:
            from loopx.operations.monitors import poll_due

            poll_due(ctx.but(goal_id=decision.goal_id))
            decision = consider(ctx)[0]
    except StoreError as error:
        if error.code != "store_damaged":
            raise
        stop, nothing = SchedulerHint("stop", None, None, "damaged"), Quota(0, 0, 0, 0)
        goal_id, fix = ctx.caller.goal_id, error.next_command
        return Decision(
            False, "skip", "blocked_health", None, error.reason, goal_id, None, [], 0, None, nothing, stop, fix
        )
    return decision

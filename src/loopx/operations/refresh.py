"""Mends what is mechanical, and writes the projections."""

import json

from loopx.kernel.errors import StoreError
from loopx.kernel.lanes import base_lane, counts
from loopx.kernel.quota import allowed_slots
from loopx.kernel.records import Goal
from loopx.kernel.text import clip, inert, line
from loopx.kernel.tuples import Record
from loopx.operations.budgets import spent_slots
from loopx.operations.context import Context
from loopx.operations.declare import AGENT, READ, procedure, step
from loopx.operations.staleness import Proof, refresh_marks
from loopx.operations.transaction import Tx
from loopx.providers.files import json_or_empty, write_if_changed
from loopx.store import queries

REGISTRY_FORMAT = "loopx-kernel"
RECENT_PROOFS = 20
_SHOWN_PER_LANE = 8


class Refreshed(Record):
    goal_id: str
    state_file: str
    stale_marks_changed: int
    next_command: str

    def __str__(self) -> str:
        marks = f" Stale marks changed: {self.stale_marks_changed}." if self.stale_marks_changed else ""
        return f"Refreshed {self.state_file}.{marks}\nNext: {self.next_command}"


@step(READ)
def summarise(tx: Tx, proofs: int) -> tuple[Goal, str, list[Proof], list[tuple[str, str]], str]:
    goal, turn = tx.goal, tx.own_turn
    totals = counts(goal)
    rows = [f"# {goal.goal_id}: {goal.status}", "", "LoopX writes this summary; edits to it have no effect.", ""]
    rows += [
        clip(goal.objective, 1000),
        "",
        f"Slots: {spent_slots(tx, goal)} of {allowed_slots(goal.rules)}. Turns: {goal.turns}.",
    ]
    if goal.open_gates:
        rows += ["", f"## Open gates ({goal.open_gates})"]
        rows += [
            f"- {g.gate_id} {line(g.question, 200)}"
            for g in queries.gates(tx.db, goal.goal_id, "open", _SHOWN_PER_LANE)
        ]
    for name, total in totals.items():
        if total:
            lanes = [lane for lane in goal.lanes if base_lane(lane) == name][:_SHOWN_PER_LANE]
            todos = [pair for lane in lanes for pair in queries.headlines(tx.db, goal.goal_id, lane, _SHOWN_PER_LANE)]
            rows += ["", f"## {name.capitalize()} ({total})"]
            rows += [f"- [{'x' if name == 'done' else ' '}] {i} {line(text)}" for i, text in todos[:_SHOWN_PER_LANE]]
            rows += [f"- and {total - _SHOWN_PER_LANE:,} more"] if total > _SHOWN_PER_LANE else []
    following = f"loopx quota should-run --goal-id {goal.goal_id}"
    if turn and turn.ended_at is None and not turn.runner and not turn.needs_id:
        following = f"loopx quota spend-slot --turn-id {turn.turn_id}" if turn.written_at else following
    recent = queries.proofs(tx.db, goal.goal_id, proofs) if totals["done"] and proofs else []
    goals = tx.goal_states()
    return goal, inert("\n".join(rows)) + "\n", recent, goals, following


@step(AGENT)
def label_turn(tx: Tx, labels: dict[str, str]) -> None:
    if turn := tx.own_turn:
        tx.save_turn(turn, labels=turn.labels | labels)


@step(READ)
def needed_trees(tx: Tx) -> list[str]:
    """The snapshots that recent and unsettled turns started from."""
    needed = []
    for goal_id, _ in tx.goal_states():
        turns = queries.unsettled_turns(tx.db, goal_id) + queries.turns(tx.db, goal_id, 8)
        needed += [turn.base_tree for turn in turns if turn.base_tree]
        needed += [body[0] for _, body in queries.documents(tx.db, goal_id, "seen")]
    return needed


@procedure("refresh-state", AGENT)
def refresh_state(ctx: Context) -> Refreshed:
    """End expired turns, correct the stale marks of the latest evidence, and rewrite the readable summary.

    $ loopx refresh-state
    """
    return refresh(ctx, RECENT_PROOFS)


def refresh(ctx: Context, proofs: int = 0) -> Refreshed:
    goal, page, recent, goals, following = summarise(ctx, proofs)
    ctx = ctx.but(goal_id=goal.goal_id)
    changed = refresh_marks(ctx, goal.branch, recent)
    if goal.breaches and proofs:
        from loopx.operations.breaches import recheck

        recheck(ctx, goal)
    state_file = f"goals/{goal.goal_id}/ACTIVE_GOAL_STATE.md"
    if not ctx.dry_run:
        project(ctx.site.store_dir, state_file, page)
        register_goals(ctx.site.store_dir, goals)
        if ctx.site.trees.crowded():
            ctx.site.trees.prune(set(needed_trees(ctx)))
    return Refreshed(goal.goal_id, f".loopx/{state_file}", changed, following)


def project(store_dir: str, name: str, text: str) -> None:
    try:
        write_if_changed(f"{store_dir}/{name}", text.encode())
    except OSError as error:
        raise StoreError(
            "store_read_only", f"{store_dir}/{name} cannot be written: {error.strerror}.", "loopx doctor"
        ) from error


def read_registry(store_dir: str) -> dict[str, object]:
    """Empty if it is missing or unreadable: it is only a projection."""
    return json_or_empty(store_dir + "/registry.json")


def register_goals(store_dir: str, goals: list[tuple[str, str]]) -> None:
    registry: dict[str, object] = {"format": REGISTRY_FORMAT, "engine": "sqlite", "goals": []}
    registry |= read_registry(store_dir) | {"goals": [{"id": goal_id, "status": status} for goal_id, status in goals]}
    project(store_dir, "registry.json", json.dumps(registry, indent=2) + "\n")

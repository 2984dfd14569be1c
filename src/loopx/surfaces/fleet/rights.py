"""What each token may run. A command goes by its declared role. A step is refused unless it is listed here.

Steps trust their callers, so each listed one has been read with a hostile caller in mind, and those that needed it
have a rule below. An owner's token that covers every goal may run any step.
"""

from collections.abc import Callable
from typing import Any

from loopx.kernel.errors import BadInput, OwnerOnly, Refused
from loopx.kernel.records import Entry, Rules
from loopx.kernel.scope import normalize
from loopx.operations.checks import CheckRun
from loopx.operations.claiming import Claim
from loopx.operations.declare import AGENT, OWNER, READ, Operation, checked_name
from loopx.operations.documents import Shelf
from loopx.operations.goals import checked_commands
from loopx.operations.recording import Observation, required_checks
from loopx.operations.tokens import Bearer
from loopx.operations.transaction import Tx
from loopx.operations.verification import stamp_of
from loopx.surfaces.fleet.arguments import conform


def _keys(package: str, **modules: str) -> set[str]:
    return {f"loopx.{package}.{module}:{name}" for module, names in modules.items() for name in names.split()}


VIEWER = _keys(
    "operations",
    agents="known_agents",
    approval="stored_commands",
    breaches="fence gated_scope",
    briefing="brief_of",
    browsing="describe todo_table",
    configure="current_goal",
    connect="goal_ids",
    diagnosis="examine fitness_facts",
    following="logged_turns",
    landing="closed_among",
    monitors="due_monitors",
    packet="gather_packet",
    preparation="survey",
    readiness="consider",
    refresh="needed_trees summarise",
    sessions="bound_turn claims_of recollection",
    staleness="proofs_of",
    status="project_status",
    vouching="vouched",
)
IN_A_TURN = VIEWER | {
    *_keys(
        "operations",
        approval="ask_approval",
        backend="recall remember",
        breaches="note_outside_turn",
        claiming="admit",
        configure="apply",
        goals="create_goal",
        monitors="record_poll take_poll",
        one_step="close_without_turn",
        preparation="note_guards note_preflight",
        recording="inspect record",
        refresh="label_turn",
        sessions="at_stop bind unbind",
        staleness="mark",
        verification="conclude due_goal",
    ),
    *_keys("capabilities.auto_research", reporting="facts"),
    *_keys("capabilities.content_ops", delivery="begin finish standing", verbs="submit"),
    *_keys("capabilities.ml_experiment", entering="store_candidate store_experiment"),
    *_keys("capabilities.ml_experiment", running="decided sides store_runs terms"),
    *_keys("capabilities.preset", feeds="_deliver _look"),
    *_keys("capabilities.pull_requests", merging="give_up", polling="ask_owner postpone"),
    *_keys("capabilities", value_connectors="make_due"),
    *_keys("capabilities.value_connectors", polling="record to_poll"),
}
WORKER = IN_A_TURN | _keys(
    "operations",
    driving="commands_written count_skip enrol finish runner_turns start_from",
    handover="give_up_landing hold_landing keep_work saved_work",
    landing="landed next_to_land send_back use_branch",
    tokens="store_pass",
)
GOAL_OWNER = WORKER | _keys(
    "operations",
    approval="answer_approval_gates",
    branch_merge="note_merge",
    verification="reopen_for_proof",
    vouching="vouch",
)
PROJECT_WIDE = ("token", "reward", "reward-memory")
"""Commands that reach beyond one goal, and so are closed to a token that is limited to some."""
BRANCH_HOME = Shelf("branch_home", str)
"""The machine on which a goal's branch was started."""
ROLES = {"viewer": READ, "agent": AGENT, "owner": OWNER}


def permits(bearer: Bearer, op: Operation[..., Any]) -> bool:
    """Whether the token may ask at all. The operation's declared role is checked as well."""
    if op.name:
        return not (bearer.goals and op.name.partition(" ")[0] in PROJECT_WIDE)
    if bearer.role == "owner":
        return not bearer.goals or op.key in GOAL_OWNER
    return op.key in (VIEWER if bearer.role == "viewer" else IN_A_TURN if bearer.turn_id else WORKER)


def _require(condition: object, what: str) -> None:
    if not condition:
        raise BadInput("bad_value", f"The request breaks a rule of the server: {what}.")


def _results(*entries: Entry) -> None:
    """Anything else could pose as the owner's decision in the next brief."""
    _require(all(entry.kind in ("evidence", "failure") for entry in entries), "a check gives evidence or a failure")


def _plain(*names: str | None) -> None:
    """These end up in paths and commands, on other machines too."""
    for name in filter(None, names):
        checked_name(name, "name")


def _record(tx: Tx, seen: Observation, **_: Any) -> None:
    _results(*seen.checks)
    _plain(seen.tree, seen.next_base)


def _sound(rules: Rules) -> None:
    positive = (rules.window_minutes, rules.slot_minutes, rules.stall_turns, rules.max_attempts, rules.max_todo_turns)
    _require(min(*positive, rules.max_parked) >= 0.001 and rules.compute >= 0, "limits are more than nothing")
    _require(all(normalize(glob) == glob for glob in rules.scope + rules.protect), "globs are in normal form")
    checked_commands(rules.checks + rules.guards)
    _plain(rules.host, rules.remote)


def _create_goal(tx: Tx, rules: Rules, seen: tuple[str, str] | None = None, **_: Any) -> None:
    _sound(rules)
    _plain(seen[1] if seen else None)
    settable = ("checks", "guards", "scope", "protect", "authority", "preflight", "host")
    caps = ("max_turns", "max_tokens", "max_usd")
    if rules != Rules(**{name: getattr(rules, name) for name in settable + caps}):
        tx.caller.require_owner("start a goal with rules that start-goal does not offer")


def _apply(tx: Tx, changes: dict[str, Any], **_: Any) -> None:
    hints = Rules.__annotations__ | {"goal_text": str, "share_caps_of": str | None}
    _require(changes.keys() <= hints.keys(), "only a goal's settings change")
    changes.update({name: conform(hints[name], value, name) for name, value in changes.items()})
    _sound(tx.goal.rules._replace(**{name: changes[name] for name in changes.keys() & set(Rules._fields)}))


def _landed(tx: Tx, todo_id: str, proof: list[Entry], **_: Any) -> None:
    _results(*proof)
    passed = {entry.command for entry in proof if entry.kind == "evidence"}
    _require(passed >= set(required_checks(tx, tx.todo(todo_id))), "work lands with a pass of each check")


def _conclude(tx: Tx, runs: list[CheckRun], stamp: str, **_: Any) -> None:
    ran = {run.command for run in runs}
    _require(stamp != stamp_of(tx.goal) or ran >= set(tx.goal.rules.checks), "every acceptance check has a result")


def _at_the_branch(tx: Tx, **_: Any) -> None:
    """Without a shared remote, each machine would land on a branch of its own, and none would have all the work."""
    goal = tx.goal
    if goal.branch and not goal.rules.remote and (home := BRANCH_HOME.get(tx)) not in (None, tx.caller.machine):
        reason = f"{goal.branch} exists only on {home}. For others to join, the owner must name a shared git remote."
        raise Refused("needs_remote", reason, "loopx configure-goal --remote origin --execute")


def _use_branch(tx: Tx, name: str) -> None:
    _require(name == f"loopx/{tx.goal.goal_id}", "work lands on loopx/GOAL")
    if not tx.goal.branch:
        BRANCH_HOME.put(tx, "", tx.caller.machine)
    _at_the_branch(tx)


def _admit(tx: Tx, request: Claim, **_: Any) -> None:
    if request.isolated:
        _at_the_branch(tx)
    _plain(request.host, request.runner, request.tree)
    _require(len(request.workdir) <= 4096, "a folder's name has at most 4,096 characters")


def _label_turn(tx: Tx, labels: dict[str, str], **_: Any) -> None:
    merged = (tx.own_turn.labels if tx.own_turn else {}) | labels
    _require(len(merged) <= 20 and all(len(k + v) <= 250 for k, v in merged.items()), "labels are few and short")


RULES: dict[str, Callable[..., None]] = {
    "loopx.operations.claiming:admit": _admit,
    "loopx.operations.configure:apply": _apply,
    "loopx.operations.driving:enrol": lambda tx, host, capabilities, **_: _plain(host, *capabilities),
    "loopx.operations.driving:finish": lambda tx, ending, **_: _plain(ending.outcome),
    "loopx.operations.driving:start_from": lambda tx, tree: _plain(tree),
    "loopx.operations.goals:create_goal": _create_goal,
    "loopx.operations.landing:landed": _landed,
    "loopx.operations.branch_merge:note_merge": _at_the_branch,
    "loopx.operations.landing:send_back": lambda tx, failure, **_: _results(failure),
    "loopx.operations.landing:next_to_land": _at_the_branch,
    "loopx.operations.landing:use_branch": _use_branch,
    "loopx.operations.recording:record": _record,
    "loopx.operations.refresh:label_turn": _label_turn,
    "loopx.operations.verification:conclude": _conclude,
}
"""Each is called with the step's own arguments, in its transaction and before it."""


def forbidden(bearer: Bearer, op: Operation[..., Any]) -> OwnerOnly:
    who = "A turn's pass" if bearer.turn_id else f"The {bearer.role} token of {bearer.name}"
    need = "an owner's token for every goal" if bearer.role != "viewer" else "more than a viewer's"
    return OwnerOnly("owner_only", f"{who} may not run {op.name or op.key.removeprefix('loopx.')}; it needs {need}.")

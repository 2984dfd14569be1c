"""A process that made a claim writes back on its own records of it. Whatever changed since must still count."""

import pytest

from loopx import Project
from tests.support.goals import add, ask, start, status_of
from tests.support.projects import refused


@pytest.fixture
def other(project, folder, clock):
    with Project.open(folder, clock=clock) as opened:
        yield opened


@pytest.fixture
def todo(project, folder):
    start(project, "Keep the goal open")
    todo = add(project, priority="P0")
    assert project.turn.begin(agent_id="a").todo_id == todo
    (folder / "new.txt").write_text("Work")
    return todo


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda other, todo: other.todo.edit(todo_id=todo, check="false"), "check_failed"),
        (lambda other, todo: other.configure_goal(guard="false", execute=True), "guard_failed"),
        (lambda other, todo: other.configure_goal(scope="src", execute=True), "scope_breach"),
        (lambda other, todo: other.todo.edit(todo_id=todo, scope="src"), "scope_breach"),
        (lambda other, todo: other.todo.release(todo_id=todo), "turn_superseded"),
        (lambda other, todo: other.turn.end(agent_id="a"), "no_turn"),
        (lambda other, todo: ask(other, todo, agent_id="b"), "todo_gated"),
    ],
)
def test_what_changed_since_the_claim_is_enforced(project, other, todo, change, code):
    change(other, todo)
    with refused(code):
        project.turn.end(agent_id="a", status="done", evidence="Did it")
    assert status_of(project, todo) != "done"


def test_a_later_turn_on_the_same_todo_is_judged_from_its_own_start(project, other, todo, folder):
    other.turn.end(agent_id="a")
    (folder / "between.txt").write_text("The owner's")
    later = other.turn.begin(agent_id="a", todo_id=todo)
    written = project.turn.end(agent_id="a")
    assert (written.turn_id, written.new_evidence, written.slots_spent) == (later.turn_id, False, 0)


def test_an_expired_turn_still_finishes_and_a_repeat_is_answered_from_its_receipt(project, todo, clock):
    clock.advance("2h")
    first, again = (project.turn.end(agent_id="a", status="done", idempotency_key="k") for _ in range(2))
    assert first == again and (first.status, first.grade) == ("done", "observed")


def test_a_dry_run_changes_nothing(project, todo):
    assert project.turn.end(agent_id="a", status="done", dry_run=True).status == "done"
    assert status_of(project, todo) == "claimed"
    assert project.turn.end(agent_id="a", status="done").grade == "observed"


def test_the_todo_names_the_goal_when_an_agent_holds_turns_in_two(project, todo):
    project.start_goal(goal_id="second", goal_text="Another")
    project.todo.add(goal_id="second", text="More")
    latest = project.turn.begin(goal_id="second", agent_id="a").todo_id
    with refused("ambiguous_goal"):
        project.turn.end(agent_id="a", status="done", evidence="Did it")
    project.todo.release(todo_id=latest)
    project.turn.begin(goal_id="second", agent_id="a")
    assert project.turn.end(agent_id="a", todo_id=latest, status="done", evidence="Did it").goal_id == "second"

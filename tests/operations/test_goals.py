import pytest

from tests.support.fleet import Fleet
from tests.support.goals import add, finish, start
from tests.support.projects import refused


def state_of_new_goal(project, name="next", agent_id="a"):
    started = project.start_goal(goal_text="Go on", goal_id=name, agent_id=agent_id, max_turns=1000)
    add(project, goal_id=name, agent_id=agent_id)
    return project.quota.should_run(goal_id=name, agent_id=agent_id).state, started.reason


@pytest.mark.parametrize("agent_id", ["a", "renamed"])
@pytest.mark.parametrize("cap", [{"max_turns": 1}, {"allowed_slots": 1}, {"max_usd": 2}, {"max_tokens": 5}])
def test_an_agent_at_its_cap_cannot_go_on_in_a_new_goal_until_the_owner_says_so(project, cap, agent_id):
    start(project, "One", "Two", **cap)
    project.turn.begin(agent_id="a")
    project.turn.end(agent_id="a", status="done", evidence="Did it", usd=2, tokens=5)
    project.goal.pause(agent_id="a")
    state, reason = state_of_new_goal(project, agent_id=agent_id)
    assert (state, "--goal-id next --clear share-caps-of --execute" in reason) == ("throttled", True)
    assert state_of_new_goal(project, "third", agent_id)[0] == "throttled"
    with refused("owner_only"):
        project.configure_goal(goal_id="next", clear=["share-caps-of"], execute=True, agent_id=agent_id)
    project.configure_goal(goal_id="next", clear=["share-caps-of"], execute=True)
    assert finish(project, agent_id, goal_id="next").status == "done"


def test_a_goal_started_ahead_of_the_cap_spends_against_it_but_takes_no_other_rule(project):
    start(project, "One", "Two", max_turns=2, scope=["src"])
    finish(project)
    project.gate.open(question="May I?", all=True)
    assert state_of_new_goal(project)[0] == "eligible"
    assert project.goal.show(goal_id="next").rules.scope == ()
    add(project, goal_id="next")
    finish(project, goal_id="next")
    assert project.quota.should_run(goal_id="next").state == "throttled"
    assert project.doctor().ok


@pytest.mark.parametrize("earlier", ["none", "done", "archived", "uncapped", "another's"])
def test_an_agent_sets_up_a_first_or_unrelated_goal_with_a_budget_of_its_own(project, earlier):
    if earlier != "none":
        caps = {} if earlier == "uncapped" else {"max_turns": 1 + (earlier == "another's")}
        start(project, *["One", "Two"][earlier == "done" :], **caps)
        finish(project, "b" if earlier == "another's" else "a")
    if earlier == "archived":
        project.goal.archive()
    assert state_of_new_goal(project) == ("eligible", "Started the goal next.")


def test_an_agents_token_starts_a_first_goal_but_never_a_second_budget(tmp_path):
    with Fleet(tmp_path) as fleet:
        fleet.serve()
        box = fleet.machine("box")
        box("start-goal", "--goal-id", "g", "--goal-text", "First")
        fleet.home("configure-goal", "--max-turns", 1, "--execute")
        box("todo", "complete", "--todo-id", fleet.home("todo", "add", "--text", "One")["todo_id"], "--evidence", "Did")
        assert box("quota", "should-run")["state"] == "done"
        box("start-goal", "--goal-id", "next", "--goal-text", "Go on", "--agent-id", "renamed")
        assert box("quota", "should-run", "--goal-id", "next")["state"] == "throttled"

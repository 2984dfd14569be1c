from tests.support.goals import add, finish, only_gate, start, status_of
from tests.support.projects import refused


def test_a_todo_that_waits_for_a_file_wakes_once_it_exists(folder, project, clock):
    start(project)
    todo = add(project, after=[add(project, "Wait for the export", probe_file="export.csv", cadence="5m")])
    for _ in range(12):
        decision = project.turn.begin(agent_id="a")
        assert (decision.state, decision.scheduler_hint.wait_seconds) == ("waiting", 300)
        clock.advance("5m")
    (folder / "export.csv").touch()
    assert finish(project).todo_id == todo
    assert (project.quota.should_run().state, project.status().goals[0].spend.turns) == ("done", 1)


def test_a_change_wakes_one_todo_however_often_it_is_seen(folder, project, clock):
    start(project)
    (folder / "inbox").write_text("empty")
    monitor = add(project, "Triage", task_class="monitor", probe="cat inbox", cadence="5m")
    for content, ready in (("empty", 0), ("empty", 0), ("one", 1), ("two", 1)):
        (folder / "inbox").write_text(content)
        project.quota.should_run()
        assert project.todo.list(ready=True).total == ready
        clock.advance("5m")
    assert "two" in project.turn.begin(agent_id="a").brief
    project.turn.end(agent_id="a", status="done", evidence="Triaged")
    assert (project.quota.should_run().state, status_of(project, monitor)) == ("waiting", "open")


def test_missed_periods_of_a_cron_run_once(project, clock):
    start(project)
    add(project, "Daily report", cron="0 9 * * *")
    assert project.quota.should_run().scheduler_hint.next_eligible_at.endswith("T09:00:00Z")
    clock.advance("5d")
    finish(project)
    assert project.quota.should_run().state == "waiting"
    with refused("bad_cron"):
        add(project, cron="every day")


def test_a_condition_closes_the_monitor(folder, project, clock):
    start(project)
    (folder / "job").write_text("RUNNING")
    monitor = add(project, probe="cat job", until="FINISHED")
    project.quota.should_run()
    assert status_of(project, monitor) == "open"
    (folder / "job").write_text("FINISHED")
    clock.advance("5m")
    assert project.turn.begin().state == "done"


def test_an_agents_probe_does_not_run_until_the_owner_approves_it(folder, project):
    start(project)
    add(project, probe="touch ran", agent_id="a")
    assert project.quota.should_run().next_command.startswith("loopx approve")
    with refused("approval_needed"):
        project.gate.answer(only_gate(project).gate_id, "approve")
    assert [item.command for item in project.approve().pending] == ["touch ran"]
    assert not (folder / "ran").exists()
    project.approve(yes=True)
    assert project.quota.should_run().state == "waiting"
    assert (folder / "ran").exists()


def test_news_at_the_start_of_a_long_probe_output_is_seen(folder, project, clock):
    start(project)
    add(project, "Triage", probe="cat job; seq 100000")
    waiting = add(project, probe="cat job; seq 100000", until="FINISHED")
    for content, ready, status in (("RUNNING", 0, "open"), ("FINISHED", 1, "done")):
        (folder / "job").write_text(content)
        project.quota.should_run()
        assert (project.todo.list(ready=True).total, status_of(project, waiting)) == (ready, status)
        clock.advance("5m")

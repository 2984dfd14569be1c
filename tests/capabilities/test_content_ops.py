from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from loopx import LoopXError
from loopx.capabilities.content_ops import verbs as content_ops
from loopx.operations.declare import READ, step
from tests.support.projects import refused

PUBLISH = 'cat "$LOOPX_CONTENT_FILE" >> ../site; echo posted at https://example.com/posts/1'
PUBLISHED = "Version 2 is out [S1].\n\nSources:\n\n- [S1] Notes https://example.com/v2\n"


@pytest.fixture
def ops(project):
    project.start_goal(goal_text="Tell people about version 2")
    project.content_ops.setup(publish=PUBLISH)
    project.content_ops.start("post", topic="Announce version 2")
    project.content_ops.source("post", title="Notes", url="https://example.com/v2")
    return project.content_ops


@pytest.fixture
def site(folder):
    return folder.parent / "site"


@step(READ)
def panels(tx) -> list:
    return content_ops.panels(tx)


def reviewed(project, folder, text="Version 2 is out [S1].\r\n"):
    """Have one agent write and another accept. Gives the gate."""
    project.turn.begin(agent_id="ada")
    (folder / "post.md").write_text(text, encoding="utf-8-sig")
    project.content_ops.draft("post", file=folder / "post.md", agent_id="ada")
    project.turn.end(status="done", evidence="Written", agent_id="ada")
    assert not project.turn.begin(agent_id="ada").should_run
    project.turn.begin(agent_id="bob")
    with refused("owner_only"):
        project.content_ops.draft("post", text="Changed in review [S1]", agent_id="bob")
    project.turn.end(status="done", evidence="Checked", agent_id="bob")
    return project.content_ops.show("post").gate_id


@pytest.mark.engines("sqlite", "postgres")
def test_a_piece_goes_from_sources_to_one_delivery(project, ops, folder, site):
    gate = reviewed(project, folder)
    assert project.gate.show(gate).details == PUBLISHED
    with refused("not_approved"):
        ops.publish("post")
    project.gate.answer(gate, "approve")
    with refused("owner_only"):
        ops.publish("post", agent_id="ada")
    assert not project.quota.should_run(agent_id="ada").should_run
    assert project.status().goals[0].reminders[0].text.endswith("loopx content-ops publish post")
    ops.publish("post", dry_run=True)
    assert not site.exists()

    def publish(_):
        with suppress(LoopXError):
            ops.publish("post")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(publish, range(4)))
    assert ops.publish("post").receipt.reference == "https://example.com/posts/1"
    assert site.read_text() == PUBLISHED
    assert panels(project.context())[0].rows == [
        ("post", "Announce version 2", "published", "https://example.com/posts/1")
    ]
    assert (project.quota.should_run().state, project.status().goals[0].reminders) == ("done", [])


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("It is out.", "uncited"),
        ("It is out [S1, S2].", "unknown_source"),
        ("It is out [S1], see [this](https://example.com/made-up).", "unknown_source"),
        ("It is out [S1]. Log in with password=hunter22", "not_publishable"),
        ("It is out [S1]: /home/ada/build", "not_publishable"),
        ("It is \u202eout [S1]", "bad_text"),
    ],
)
def test_a_draft_must_cite_recorded_sources_and_pass_the_filter(project, ops, text, code):
    project.turn.begin(agent_id="ada")
    with refused(code):
        ops.draft("post", text=text, agent_id="ada")
    with refused("no_draft"):
        project.turn.end(status="done", evidence="Trust me", agent_id="ada")


@pytest.mark.parametrize("approved", [True, False])
@pytest.mark.parametrize("how", ["file", "draft"])
def test_an_edit_voids_the_approval(project, ops, folder, site, how, approved):
    gate = reviewed(project, folder)
    if approved:
        project.gate.answer(gate, "approve")
    if how == "file":
        (folder / "post.md").write_text("Version 3 is out [S1].")
    else:
        ops.draft("post", text="Version 3 is out [S1].", agent_id="ada")
    with refused("approval_void" if how == "file" else "not_approved"):
        ops.publish("post")
    with refused("gate_closed"):
        project.gate.answer(gate, "approve")
    assert not site.exists()
    project.gate.answer(reviewed(project, folder, "See [version 3](https://example.com/v2#three)."), "approve")
    ops.publish("post")
    assert site.read_text() == "See [version 3](https://example.com/v2#three).\n"


def test_a_rejection_with_a_reason_goes_back_to_the_author_and_one_without_drops_the_piece(project, ops, folder):
    project.gate.answer(reviewed(project, folder), "reject", reason="Mention the price")
    begun = project.turn.begin(agent_id="ada")
    assert begun.todo_id == ops.show("post").todo_id
    assert "Mention the price" in begun.brief
    project.turn.end(agent_id="ada")
    project.gate.answer(reviewed(project, folder, "Now free [S1]"), "reject")
    assert ops.show("post").stage == "dropped"
    assert project.quota.should_run().effective_action == "verify"


def test_the_owners_own_draft_goes_straight_to_review(project, ops):
    shown = ops.draft("post", text="Version 2 is out [S1].")
    assert shown.stage == "review"
    project.todo.complete(todo_id=shown.todo_id, evidence="Reads well")
    project.gate.answer(ops.show("post").gate_id, "approve")
    assert ops.receipt("post", "Posted by hand").stage == "published"


def test_a_failed_command_runs_again_only_if_the_owner_says_so(project, ops, folder, site):
    ops.setup(publish=f"{PUBLISH}; test -e ../up")
    project.gate.answer(reviewed(project, folder), "approve")
    for code in ("publish_failed", "not_approved"):
        with refused(code):
            ops.publish("post")
    assert site.read_text() == PUBLISHED
    (folder.parent / "up").touch()
    project.gate.answer(ops.show("post").gate_id, "approve")
    assert ops.publish("post").stage == "published"


def test_a_crash_while_publishing_never_leads_to_a_second_run(project, ops, folder, site, cli, clock):
    ops.setup(publish=f"{PUBLISH}; kill -9 $PPID")
    project.gate.answer(reviewed(project, folder), "approve")
    cli.run("content-ops", "publish", "post", code=-9)
    for stage in ("sending", "uncertain"):
        with refused("not_approved"):
            ops.publish("post")
        assert ops.show("post").stage == stage
        clock.advance("1h")
    ops.receipt("post", "https://example.com/posts/1")
    assert site.read_text() == PUBLISHED
    assert (project.gate.list().total, project.status().goals[0].lanes["done"]) == (0, 2)


def test_the_runner_carries_a_piece_to_its_gate_and_publishes_it_after_approval(cli, folder, site):
    cli("connect")
    cli("start-goal", "--goal-text", "Tell people about version 2")
    cli("content-ops", "setup", "--publish", PUBLISH)
    cli("content-ops", "start", "post", "--topic", "Announce version 2")
    author = (
        "loopx content-ops source post --title Notes --url https://example.com/v2 && "
        "echo 'Version 2 is out [S1].' > post.md && loopx content-ops draft post --file post.md"
    )
    cli.run("run", "--no-wait", "--agent-id", "ada", "--", "sh", "-c", author, code=3)
    reviewer = "loopx content-ops show post | grep 'is out' && loopx turn end --status done --evidence Checked"
    cli.run("run", "--no-wait", "--agent-id", "bob", "--", "sh", "-c", reviewer, code=3)
    cli("gate", "answer", cli("content-ops", "show", "post")["gate_id"], "approve")
    assert not site.exists()
    cli.run("run", "--no-wait", "--", "false")
    assert site.read_text() == PUBLISHED
    assert cli("status")["goals"][0]["state"] == "done"

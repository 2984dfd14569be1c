import os
import shutil
import subprocess
import sys

import pytest

from loopx.surfaces.web.work import diff_of
from tests.support.goals import add, start
from tests.support.projects import git

pytestmark = pytest.mark.usefixtures("repo")
WRITE = ["sh", "-c", 'echo "$LOOPX_TODO_TEXT" > "$LOOPX_TODO_TEXT"']


def refs(repo):
    return git(repo, "for-each-ref", "--format=%(refname:lstrip=3)", "refs/loopx").split()


@pytest.fixture
def stashed(repo):
    git(repo, "config", "user.name", "test")
    git(repo, "config", "user.email", "test@example.invalid")
    for text in ("Older idea", "Newer idea"):
        (repo / "README.md").write_text(text)
        git(repo, "stash")
    git(repo, "pack-refs", "--all")
    return git(repo, "stash", "list", "--format=%H")


@pytest.mark.parametrize("deed", ["git stash; git stash pop", "git stash drop", "git stash clear"])
def test_no_agent_check_or_set_up_in_a_worktree_reaches_the_users_stash(repo, project, stashed, deed):
    start(project, setup=f"{deed}; true")
    add(project, "a", check=f"{deed}; test -f a")
    assert project.run(["sh", "-c", f"{deed}; touch a"], worktrees=True, no_wait=True).done
    assert git(repo, "stash", "list", "--format=%H") == stashed
    assert git(repo, "show", "loopx/g:README.md") == "A project"


def test_a_worktree_has_a_stash_of_its_own_and_sees_the_users_branches_tags_and_settings(repo, project, stashed):
    git(repo, "tag", "v1")
    git(repo, "remote", "add", "origin", "/nowhere")
    start(project, "a")
    script = (
        "echo mine > README.md; git stash; git diff --quiet main; git stash pop; git branch -f main HEAD~0;"
        "git describe --tags > a; git remote get-url origin >> a; git tag -d v1; git stash list >> a;"
        "git gc --prune=now; git repack -ad || true"
    )
    assert project.run(["sh", "-ec", script], worktrees=True, no_wait=True).done
    assert git(repo, "show", "loopx/g:README.md", "loopx/g:a").split() == ["mine", "v1", "/nowhere"]
    git(repo, "gc", "--prune=now")
    shutil.rmtree(repo / ".loopx/worktrees")
    git(repo, "worktree", "prune")
    git(repo, "fsck")
    assert (git(repo, "tag"), git(repo, "show", "stash@{1}:README.md")) == ("v1", "Older idea")


def test_only_work_that_has_not_landed_keeps_refs_until_its_goal_is_deleted(repo, project):
    first, *_, failing = start(project, "a", "b", "idle", "fails", max_attempts=1)
    script = 'case $LOOPX_TODO_TEXT in idle) echo Fine;; fails) touch half; exit 1;; *) touch "$LOOPX_TODO_TEXT";; esac'
    project.run(["sh", "-c", script], worktrees=True, no_wait=True)
    assert refs(repo) == ["landed", failing, f"{failing}-base"]
    assert [
        text for tone, text in diff_of(project.site, project.todo.show(todo_id=first), 0).lines if tone == "file"
    ] == ["a"]
    project.todo.cancel(todo_id=failing, reason="Not needed")
    project.land()
    assert refs(repo) == ["landed", failing, f"{failing}-base"]
    project.goal.delete(goal_id="g", execute=True)
    assert refs(repo) == []


def test_landed_work_outlives_a_branch_that_was_deleted_unmerged(repo, project):
    start(project, "a")
    project.run(WRITE, worktrees=True)
    git(repo, "branch", "-D", "loopx/g")
    assert "refs/loopx/g/landed" in project.land().note
    assert git(repo, "show", "refs/loopx/g/landed:a") == "a"


@pytest.mark.parametrize("style", ["path", "hook", "mapping"])
@pytest.mark.parametrize("reached", ["by a shim", "by its path", "inside the project"])
def test_a_check_in_a_worktree_does_not_test_the_users_editable_install(repo, project, monkeypatch, style, reached):
    (home := repo / {"path": "src", "hook": "", "mapping": "lib"}[style]).mkdir(exist_ok=True)
    (home / "shop.py").write_text("total = 3")
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Shop")
    venv = repo / ".venv" if reached == "inside the project" else repo.parent / "elsewhere"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (site,) = venv.glob("lib/*/site-packages")
    (site / "shop-1.dist-info").mkdir()
    (site / "shop-1.dist-info/direct_url.json").write_text(
        f'{{"url": "{repo.as_uri()}", "dir_info": {{"editable": true}}}}'
    )
    finder = "__editable___shop_finder" if style == "mapping" else "shop_finder"
    (site / "shop.pth").write_text(str(home) if style == "path" else f"import {finder}")
    (site / f"{finder}.py").write_text(
        f"import importlib.util, sys\nMAPPING = {{'shop': '{home}/shop'}}\nclass Finder:\n"
        "  find_spec = lambda name, *_: importlib.util.spec_from_file_location(name, MAPPING[name] + '.py')"
        " if name in MAPPING else None\nsys.meta_path.append(Finder)"
    )
    (site / "sitecustomize.py").write_text("theirs = True")
    (shim := repo.parent / "shims/python").parent.mkdir()
    shim.write_text(f'#!/bin/sh\nexec {venv}/bin/python "$@"')
    shim.chmod(0o755)
    monkeypatch.setenv("PATH", f"{shim.parent}{os.pathsep}{os.environ['PATH']}")
    python = "python" if reached == "by a shim" else venv / "bin/python"
    start(project, max_attempts=1)
    add(project, check=f"{python} -BP -c 'import shop, sitecustomize as s; assert (shop.total, s.theirs) == (4, True)'")
    change = f"echo 'total = 4' > {(home / 'shop.py').relative_to(repo)}"
    assert project.run(["sh", "-c", change], worktrees=True, no_wait=True).done

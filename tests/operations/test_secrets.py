import pytest

from tests.support.goals import add, start

pytestmark = pytest.mark.engines("sqlite")
NAMES = ("DB_PASS", "MYSQL_PWD", "GPG_PASSPHRASE", "GITHUB_PAT", "SECRET_KEY_BASE", "shop_passwd", "API_KEY")


@pytest.mark.parametrize("name", [*NAMES, "COMPASS", "SEARCH_PATH"])
def test_the_value_of_a_variable_named_like_a_secret_is_masked_in_words_and_output(project, monkeypatch, name):
    monkeypatch.setenv(name, "made up quillon")
    start(project)
    todo = add(project, check=f"printenv {name}")
    project.todo.complete(todo_id=todo, evidence="made up quillon")
    stored = [entry.text.strip() for entry in project.todo.show(todo_id=todo).entries]
    assert stored == ["[masked]" if name in NAMES else "made up quillon"] * 2

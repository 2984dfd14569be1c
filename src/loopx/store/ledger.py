"""What turns have cost, for `usage`.

Upkeep sums ended turns into `tallies`, once for each todo and once for each agent and host. `untallied` holds the
ranges of turns that are not in those sums; for a goal with none, that is every turn. A report adds the two together.
"""

from collections.abc import Sequence

from loopx.kernel.records import Turn
from loopx.store.engine import Connection, Row
from loopx.store.queries import ALL
from loopx.store.tables import marks

_FEWEST, _MOST = 32, 20_000
"""How many turns are worth a write, and how many one write may take."""
_FIGURES = {
    "turns": "1",
    "millis": "coalesce(ended_at, CASE WHEN expires_at < ? THEN expires_at ELSE ? END) - started_at",
    "tokens": "coalesce(t.tokens, 0)",
    "usd": "coalesce(t.usd, 0)",
    "unmetered": "CASE WHEN t.tokens IS NULL THEN 1 ELSE 0 END",
    "unpriced": "CASE WHEN t.usd IS NULL THEN 1 ELSE 0 END",
}
_NAMES = ", ".join(_FIGURES)
_DEAREST = "ORDER BY usd DESC, tokens DESC, millis DESC, todo_id LIMIT ?"
_EVERY = "turns t WHERE free = 0"
_UNTALLIED = f"""goals g LEFT JOIN untallied u ON u.goal_id = g.goal_id CROSS JOIN turns t WHERE t.goal_id = g.goal_id
                 AND t.seq BETWEEN coalesce(from_seq, 0) AND coalesce(to_seq, {ALL}) AND free = 0"""


def _each(form: str) -> str:
    return ", ".join(form.format(name=name, of_turn=of_turn) for name, of_turn in _FIGURES.items())


def _summed(by_todo: bool, turns: str, sign: str = "") -> str:
    """These turns as rows of `tallies`. Its first two parameters are both the time now."""
    keys = "todo_id, '' AS agent_id, '' AS host" if by_todo else "'' AS todo_id, agent_id, coalesce(host, '') AS host"
    return f"""SELECT {_each(sign + "sum({of_turn}) AS {name}")}, t.goal_id, {keys} FROM {turns}
               GROUP BY {"todo_id" if by_todo else "agent_id, coalesce(host, '')"}, t.goal_id"""


def _add(db: Connection, turns: str, values: Sequence[object], sign: str = "") -> None:
    for by_todo in (True, False):
        sql = f"""INSERT INTO tallies ({_NAMES}, goal_id, todo_id, agent_id, host) {_summed(by_todo, turns, sign)}
                  ON CONFLICT (goal_id, todo_id, agent_id, host)
                  DO UPDATE SET {_each("{name} = tallies.{name} + excluded.{name}")}"""
        db.run(sql, (0, 0, *values))


def next_to_tally(db: Connection, goal_id: str) -> int | None:
    """The last of the next batch of turns, if they are enough."""
    sql = f"SELECT t.seq FROM {_UNTALLIED} AND g.goal_id = ? AND ended_at IS NOT NULL ORDER BY from_seq, t.seq LIMIT ?"
    batch = db.run(sql, (goal_id, _MOST))
    return batch[-1][0] if len(batch) >= _FEWEST else None


def tally(db: Connection, goal_id: str, upto: int) -> None:
    """In a write that has locked the goal."""
    turns, values = f"{_UNTALLIED} AND g.goal_id = ? AND t.seq <= ?", (goal_id, upto)
    _add(db, f"{turns} AND ended_at IS NOT NULL", values)
    left = [(seq, seq) for (seq,) in db.run(f"SELECT t.seq FROM {turns} AND ended_at IS NULL", values)]
    ranges = db.run("SELECT from_seq, to_seq FROM untallied WHERE goal_id = ?", (goal_id,)) or [(0, ALL)]
    left += [(max(first, upto + 1), last) for first, last in ranges if last > upto]
    db.run("DELETE FROM untallied WHERE goal_id = ?", (goal_id,))
    db.run_many("INSERT INTO untallied VALUES (?, ?, ?)", [(goal_id, *pair) for pair in left])


def untally(db: Connection, turn: Turn) -> None:
    """Take an ended turn out of the sums, before its figures change."""
    key = turn.goal_id, turn.seq
    if not turn.free and not db.run(f"SELECT 1 FROM {_UNTALLIED} AND g.goal_id = ? AND t.seq = ?", key):
        _add(db, f"{_EVERY} AND goal_id = ? AND seq = ?", key, "-")
        db.run("INSERT INTO untallied VALUES (?, ?, ?)", (*key, turn.seq))


def mistallied(db: Connection) -> set[str]:
    """The goals whose sums, with the turns left out of them, differ from all their turns."""
    differs = " OR ".join(f"abs(sum({name})) > 1e-6 + 1e-13 * sum(abs({name}))" for name in _FIGURES)
    found = set()
    for by_todo in (True, False):
        sql = f"""SELECT DISTINCT goal_id FROM (
                      {_summed(by_todo, _EVERY, "-")} UNION ALL {_summed(by_todo, _UNTALLIED)} UNION ALL
                      SELECT {_NAMES}, goal_id, todo_id, agent_id, host FROM tallies
                      WHERE todo_id {"<>" if by_todo else "="} ''
                  ) AS parts GROUP BY todo_id, goal_id, agent_id, host HAVING {differs}"""
        found |= {row[0] for row in db.run(sql, (0,) * 4)}
    return found


def forget_tallies(db: Connection, goal_id: str) -> None:
    for table in ("tallies", "untallied"):
        db.run(f"DELETE FROM {table} WHERE goal_id = ?", (goal_id,))


def _counted(goal_ids: Sequence[str], since: int) -> tuple[str, str]:
    """The turns to read, and the tallies. Those cover all time, so `since` has no use for them."""
    chosen = f"goal_id IN ({marks(goal_ids)})"
    if since:
        return f"{_EVERY} AND {chosen} AND started_at >= ?", f"tallies WHERE {chosen} AND 1 = 0"
    return f"{_UNTALLIED} AND g.{chosen} AND started_at >= ?", f"tallies WHERE {chosen}"


def usage_by_worker(db: Connection, goal_ids: Sequence[str], since: int, now: int) -> list[Row]:
    """Turns, milliseconds, tokens, dollars, turns without each of the last two, and their goal, host and agent."""
    turns, tallies = _counted(goal_ids, since)
    sql = f"""SELECT {_NAMES}, goal_id, host, agent_id FROM ({_summed(False, turns)}) AS recent
              UNION ALL SELECT {_NAMES}, goal_id, host, agent_id FROM {tallies} AND todo_id = ''"""
    return db.run(sql, (now, now, *goal_ids, since, *goal_ids))


def _dearest_first(row: Row) -> Row:
    """The order of `_DEAREST`."""
    _, millis, tokens, usd, _, _, todo_id = row
    return -usd, -tokens, -millis, todo_id


def dearest_todos(db: Connection, goal_ids: Sequence[str], since: int, now: int, limit: int) -> tuple[int, list[Row]]:
    """How many todos had turns, and the same sums for the dearest, each followed by its id."""
    turns, tallies = _counted(goal_ids, since)
    same = "s.goal_id = t.goal_id AND s.todo_id = t.todo_id" + " AND 1 = 0" * bool(since)
    sql = f"""SELECT {_each("t.{name} + coalesce(s.{name}, 0) AS {name}")}, t.todo_id AS todo_id
              FROM ({_summed(True, turns)}) AS t LEFT JOIN tallies s ON {same} {_DEAREST}"""
    recent = db.run(sql, (now, now, *goal_ids, since, limit))
    sql = f"""SELECT count(DISTINCT todo_id) + (SELECT count(*) FROM {tallies} AND todo_id <> '')
              FROM {turns} AND NOT EXISTS (SELECT 1 FROM tallies s WHERE {same})"""
    total = db.run(sql, (*goal_ids, *goal_ids, since))[0][0]
    # A tally that recent turns have added to is either replaced here, or outdone by `limit` others.
    earlier = db.run(f"SELECT {_NAMES}, todo_id FROM {tallies} AND todo_id <> '' {_DEAREST}", (*goal_ids, limit))
    return total, sorted({row[-1]: row for row in earlier + recent}.values(), key=_dearest_first)[:limit]

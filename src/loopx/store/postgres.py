"""The PostgreSQL dialect. A project is one schema.

It drives libpq's pipeline through psycopg: a write is only queued, and travels with the next read or with the commit.
Expected reads travel with the next read too.
"""

import os
import re
import select
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.adapt import Loader, Transformer
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.pq import DiagnosticField, ExecStatus
from psycopg.pq.abc import PGresult

from loopx.kernel.errors import BadInput, StoreError
from loopx.store.engine import Conflict, Row, Unreachable

_TYPES = {"key": 'TEXT COLLATE "C"', "int": "BIGINT", "real": "DOUBLE PRECISION", "plain": "", "clustered": ""}
_DEFAULTS = {"connect_timeout": "10", "keepalives_idle": "10", "keepalives_interval": "5", "tcp_user_timeout": "30000"}
# Every query is written for an index, so a plan made while a table was small must not prefer a scan.
# The idle timeout frees the goal that a frozen or cut-off client had locked.
_SESSION = """SET search_path = "{schema}"; SET lock_timeout = '60s'; SET idle_in_transaction_session_timeout = '30s';
SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"""
_CLOCK = "SELECT (date_part('epoch', clock_timestamp()) * 1000)::bigint, version FROM loopx_format"
_MARK = "INSERT INTO loopx_commits (at, token) VALUES (?, ?)"
_LASTING = ("authentication", "does not exist", "password", "pg_hba", "permission denied", "invalid", "certificate")
_RETRIED = ("08", "40", "57P", "25P03", "23505")
_CODES = {"42501": "store_read_only", "25006": "store_read_only", "55P03": "store_busy", "53": "store_io"}
_BATCH, _MAX_PREPARED, _DOUBT_SECONDS, _DAY = 2000, 400, 60, 86_400_000
_SYNC, _FAILED, _ROWS = int(ExecStatus.PIPELINE_SYNC), int(ExecStatus.FATAL_ERROR), int(ExecStatus.TUPLES_OK)


def addresses(url: str) -> tuple[str, str]:
    """The connection string with its password, from PGPASSWORD if need be, and without."""
    try:
        parts = conninfo_to_dict(url)
    except psycopg.Error:
        parts = {}  # the parser's message would repeat the password
    spilt = "@" in f"{parts.get('host')}{parts.get('dbname')}" or re.search(r"[^\d,]", str(parts.get("port", "")))
    if not parts or spilt:
        reason = "The database URL must read postgresql://USER:PASSWORD@HOST:PORT/NAME, with symbols percent-encoded."
        raise BadInput("bad_database_url", reason, "loopx connect --help")
    public = make_conninfo(**{name: str(value) for name, value in sorted(parts.items()) if not _is_secret(name)})
    return make_conninfo(url, password=parts.get("password") or os.environ.get("PGPASSWORD")), public


def _is_secret(name: str) -> bool:
    return name.endswith(("password", "_secret", "_client_key", "_server_key"))


class _Number(Loader):
    """Sums come back as `numeric`, where SQLite gives plain numbers."""

    def load(self, data: Any) -> float:
        return float(text) if b"." in (text := bytes(data)) else int(text)


@lru_cache(maxsize=1024)
def _numbered(sql: str) -> bytes:
    numbers = iter(range(1, len(sql)))
    return re.sub(r"'[^']*'|\?", lambda found: f"${next(numbers)}" if found[0] == "?" else found[0], sql).encode()


@lru_cache(maxsize=1024)
def _written_table(sql: str) -> str | None:
    found = re.match(r"(?:INSERT INTO|UPDATE|DELETE FROM) (\w+)", sql)
    return found[1] if found else None


def _parameter(value: Any) -> bytes:
    if isinstance(value, str):
        return value.replace("\0", "\ufffd").encode()  # libpq would cut the text there
    return b"%d" % value if isinstance(value, int) or value.is_integer() else b"%r" % value


class PostgresConnection:
    for_update = " FOR UPDATE"

    def __init__(self, url: str, schema: str) -> None:
        self._url, self._schema = url, schema
        self.name = f"schema {schema} on PostgreSQL ({addresses(url)[1]})"
        self._open()
        self.version = self._stored_version()

    def _open(self) -> None:
        try:
            options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(self._url) | {"client_encoding": "UTF8"}
            self._db = psycopg.connect(autocommit=True, fallback_application_name="loopx", **options)
            self._db.execute(_SESSION.format(schema=self._schema))
        except psycopg.Error as error:
            reason = f"The {self.name} cannot be reached: {str(error).splitlines()[0].rpartition('failed: ')[2]}."
            if any(words in str(error) for words in _LASTING):
                raise StoreError("store_unreachable", reason, "loopx connect --help") from None
            raise Unreachable(reason) from None
        self._db.adapters.register_loader("numeric", _Number)
        self._pg, self._rows = self._db.pgconn, Transformer(self._db)
        self._pg.enter_pipeline_mode()
        self._poll = select.poll()
        self._poll.register(self._pg.socket, select.POLLIN)
        self._queue: list[tuple[str, Sequence[Any]]] = []
        self._expected: list[tuple[str, Sequence[Any]]] = []
        self._answers: dict[tuple[str, Sequence[Any]], list[Row]] = {}
        self._prepared: dict[str, bytes] = {}
        self._statements = self._owed = self._count = 0
        self._now: int | None = None
        self._begun = self._listening = self._timed = self._noting = False

    def _stored_version(self) -> int:
        exists = self.run("SELECT 1 FROM pg_tables WHERE schemaname = ? AND tablename = 'loopx_format'", [self._schema])
        return self.run("SELECT version FROM loopx_format")[0][0] if exists else 0

    def _send(self) -> None:
        pg, queue, self._queue = self._pg, self._queue, []
        for sql, values in queue:
            parameters = [v if v is None else b"%d" % v if type(v) is int else _parameter(v) for v in values]
            name = self._prepared.get(sql)
            if name is None:
                self._statements += 1
                name = b"s%d" % self._statements if self._statements < _MAX_PREPARED and sql[:5] != "FETCH" else b""
                pg.send_prepare(name, _numbered(sql))
                if name:
                    self._prepared[sql] = name
            pg.send_query_prepared(name, parameters)
        pg.pipeline_sync()
        self._owed += 1
        while pg.flush():
            writable = select.poll()
            writable.register(pg.socket, select.POLLIN | select.POLLOUT)
            writable.poll()
            pg.consume_input()

    def _exchange(self) -> list[list[Row]]:
        """Send the queue, and give the rows of each statement that has any to give."""
        pg, found, failure = self._pg, [], None
        try:
            self._send()
            while self._owed:
                while pg.is_busy():
                    self._poll.poll()
                    pg.consume_input()
                if (result := pg.get_result()) is None:
                    if pg.status:
                        raise psycopg.OperationalError("the connection was closed")
                elif (status := result.status) == _ROWS:
                    self._rows.set_pgresult(result)
                    found.append(self._rows.load_rows(0, result.ntuples, tuple))
                elif status == _SYNC:
                    self._owed -= 1
                elif status == _FAILED:
                    failure = failure or result
        except psycopg.Error as error:
            self.close()
            raise Unreachable(f"The {self.name} was lost: {str(error).splitlines()[0]}") from None
        except BaseException:
            self.close()  # replies are still on their way, and the next caller would take them for its own
            raise
        if failure:
            self._prepared.clear()  # those queued after the failure were skipped
            raise self._explain(failure)
        return found

    def _explain(self, result: PGresult) -> Exception:
        state = (result.error_field(DiagnosticField.SQLSTATE) or b"08").decode()
        message = (result.error_field(DiagnosticField.MESSAGE_PRIMARY) or b"no answer").decode(errors="replace")
        if state.startswith(_RETRIED):
            return (Conflict if state.startswith(("40", "23")) else Unreachable)(f"The {self.name} said: {message}.")
        code = _CODES.get(state) or _CODES.get(state[:2], "store_damaged")
        return StoreError(code, f"The {self.name} refused a statement: {message}.", "loopx doctor")

    def expect(self, reads: Callable[[], object]) -> None:
        self._noting = True
        try:
            reads()
        finally:
            self._noting = False

    def run(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        statement = sql, tuple(values)
        if self._noting:
            self._expected.append(statement)
            return []
        if self._begun and _written_table(sql) and "RETURNING" not in sql:
            self.run_many(sql, [values])
            return []
        if (rows := self._answers.pop(statement, None)) is not None:
            return rows
        if locks := sql.endswith(self.for_update):
            self.lock(f"row {values[0]}" if values else "rows")  # waiters on a row would all wake for each new version
        self._forget(sql)
        extra, self._expected = [other for other in self._expected if other != statement], []
        if timed := self._timed and (self._now is None or locks):
            extra.append((_CLOCK, ()))  # in the same round trip, and after the lock
        self._queue += [statement, *extra]
        found = self._exchange()
        self._answers.update((other, found.pop()) for other in reversed(extra))
        if timed:
            ((self._now, version),) = self._answers.pop((_CLOCK, ()))
            if version != self.version:
                raise Conflict("the store's format changed")
        return found[-1] if found else []

    def _forget(self, sql: str) -> None:
        """Drop the answers that this statement may outdate."""
        if self._answers and not sql.startswith("SELECT"):
            table = _written_table(sql) or ""
            self._answers = {read: rows for read, rows in self._answers.items() if table not in read[0]}

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self._forget(sql)
        for row in rows:
            self._queue.append((sql, row))
            if len(self._queue) >= _BATCH:
                self._exchange()
        if not self._begun:
            self._exchange()

    def stream(self, sql: str) -> Iterator[Row]:
        cursor = f"c{os.urandom(4).hex()}"
        self.run("SET LOCAL idle_in_transaction_session_timeout = 0")
        self.run(f"DECLARE {cursor} NO SCROLL CURSOR FOR {sql}")
        while rows := self.run(f"FETCH {_BATCH} FROM {cursor}"):
            yield from rows

    def begin(self, write: bool) -> None:
        level = "READ COMMITTED" if write else "REPEATABLE READ READ ONLY"
        self._queue, self._now = [(f"BEGIN ISOLATION LEVEL {level}", ())], None
        self._begun, self._timed = True, self.version > 0
        self._count += 1
        if self._count % (128 if self._count < 2048 else 2048) == 0:
            self._queue.append(("DISCARD PLANS", ()))  # on a table that was tiny, any index looked as good as another

    def commit(self) -> None:
        mark = self.now(), int.from_bytes(os.urandom(7))
        if mark[1] % 1000 == 0:
            self._queue.append(("DELETE FROM loopx_commits WHERE at < ?", (mark[0] - _DAY,)))
        # NOTIFY comes after the commit: inside it, one lock for the whole server is held while the log is flushed.
        self._queue += [(_MARK, mark), ("COMMIT", ()), (f'NOTIFY "{self._schema}"', ())]
        try:
            self._exchange()
        except Unreachable:
            if not self._committed(mark):
                raise
        self._begun = self._timed = False
        self._expected, self._answers = [], {}

    def _committed(self, mark: tuple[int, int]) -> bool:
        """Settle a commit whose answer was lost. If we can take its mark, it has not committed and never will."""
        deadline = time.monotonic() + _DOUBT_SECONDS
        while True:
            try:
                self.close()
                self._open()
                # Our own mark is told from the commit's, in case this answer is lost too.
                sql = """INSERT INTO loopx_commits VALUES (?, ?, 1)
                         ON CONFLICT (at, token) DO UPDATE SET at = ? RETURNING void"""
                return not self.run(sql, (*mark, mark[0]))[0][0]
            except Conflict as error:
                if time.monotonic() > deadline:
                    reason = f"{error} It is unknown whether the last write was stored."
                    raise StoreError("outcome_unknown", reason, "loopx history") from error
                time.sleep(0.2)

    def rollback(self) -> None:
        sent = self._begun and not (self._queue and self._queue[0][0].startswith("BEGIN"))
        self._queue, self._begun, self._timed = [("ROLLBACK", ())] * sent, False, False
        self._expected, self._answers = [], {}
        if sent:
            try:
                self._send()  # the next exchange collects the answer
            except psycopg.Error:
                self.close()

    def close(self) -> None:
        self._db.close()

    def now(self) -> int:
        if self._now is None or not self._timed:
            self._queue.append((_CLOCK, ()))
            self._now = self._exchange()[-1][0][0]
        return self._now

    def changed(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        while True:
            try:
                if self._db.closed:
                    self._open()
                if not self._listening:
                    self.run(f'LISTEN "{self._schema}"')
                    self._listening = True
                    return True
                self._pg.consume_input()
                if list(iter(self._pg.notifies, None)):
                    return True
                if not self._poll.poll(max(deadline - time.monotonic(), 0) * 1000):
                    return False
            except (psycopg.Error, Conflict):
                self.close()
                if (left := deadline - time.monotonic()) <= 0:
                    return False
                time.sleep(min(left, 0.5))

    def lock(self, name: str) -> None:
        self._answers.clear()
        self._queue.append(("SELECT pg_advisory_xact_lock(hashtextextended(?, 0))", (f"{self._schema} {name}",)))

    def begin_alone(self) -> None:
        self.begin(True)
        self._timed = False
        self.run("SET LOCAL idle_in_transaction_session_timeout = 0")
        self.lock("everything")
        self.version = self._stored_version()
        if tables := self._tables():
            self.run(f"LOCK TABLE {tables} IN EXCLUSIVE MODE")

    def _tables(self) -> str:
        sql = "SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = ? ORDER BY tablename <> 'goals'"
        return ", ".join(row[0] for row in self.run(sql, [self._schema])) if self.version else ""

    def migrate(self, migration: str) -> None:
        if not self.version:
            if (encoding := self.run("SHOW server_encoding")[0][0]) != "UTF8":
                reason = f"The database's encoding is {encoding}; LoopX needs one created with UTF8."
                raise StoreError("store_unsuitable", reason, "loopx connect --help")
            exists = self.run("SELECT 1 FROM pg_namespace WHERE nspname = ?", [self._schema])
            migration = f"""{f'CREATE SCHEMA "{self._schema}";' * (not exists)}
                CREATE TABLE loopx_format AS SELECT 0 AS version;
                CREATE TABLE loopx_commits (at BIGINT, token BIGINT, void INT, PRIMARY KEY (at, token)); {migration}"""
        for statement in migration.format(**_TYPES).split(";"):
            self.run(statement)
        self.version += 1
        self.run("UPDATE loopx_format SET version = ?", [self.version])

    def checkpoint(self) -> None:
        pass

    def faults(self) -> list[str]:
        sql = """SELECT indexrelid::regclass::text FROM pg_index JOIN pg_class ON oid = indexrelid
                 WHERE NOT indisvalid AND relnamespace = ?::regnamespace"""
        return [f"the index {row[0]} is invalid" for row in self.run(sql, [self._schema])]

    def compact(self) -> None:
        self.run(f"VACUUM FULL {self._tables()}")

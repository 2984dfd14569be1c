"""Whole turns a second through the Python API, beside DBOS and Procrastinate, all with full durability.

Each peer is installed into a virtual environment of its own on the first run. Rounds alternate, and the best counts.
The last line replays the SQL of those turns on SQLite with none of the rules, which bounds what tuning could gain.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import apsw

sys.path.insert(0, str(Path(__file__).parents[1]))
from loopx import Project
from loopx.store.sqlite import SqliteConnection
from tests.support import crowds
from tests.support.postgres import Postgres

ROUNDS, TURNS, WORKFLOWS = 3, 4000, 1000
CACHE = Path(os.environ.get("LOOPX_TEST_CACHE", "/var/tmp/loopx-test-cache"))

DBOS = """
import sys, time
from dbos import DBOS
DBOS(config={"name": "peer", "system_database_url": f"sqlite:///{sys.argv[1]}/dbos.db", "log_level": "ERROR"})
@DBOS.workflow()
def nothing(): pass
DBOS.launch()
nothing()
started = time.monotonic()
for _ in range(count := int(sys.argv[2])): nothing()
print(count / (time.monotonic() - started))
DBOS.destroy()
"""
PROCRASTINATE = """
import asyncio, logging, multiprocessing, sys, time
logging.disable(logging.WARNING)
import procrastinate, psycopg
from procrastinate.jobs import Job, Status
url, count, workers = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
def application():
    return procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=url, min_size=1, max_size=1))
async def fill():
    async with application().open_async() as app:
        await app.schema_manager.apply_schema_async()
        jobs = [Job(queue=f"q{n % workers}", lock=None, queueing_lock=None, task_name="nothing") for n in range(count)]
        await app.job_manager.batch_defer_jobs_async(jobs)
async def work(number):
    async with application().open_async() as app:
        manager = app.job_manager
        worker, started = await manager.register_worker(), time.monotonic()
        while job := await manager.fetch_job([f"q{number}"], worker):
            await manager.finish_job(job, Status.SUCCEEDED, False)
        return started, time.monotonic()
def run(number): return asyncio.run(work(number))
with psycopg.connect(url, autocommit=True) as db:
    db.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    asyncio.run(fill())
    db.execute("ANALYZE procrastinate_jobs")
with multiprocessing.get_context("fork").Pool(workers) as pool:
    starts, ends = zip(*pool.map(run, range(workers), 1))
print(count / (max(ends) - min(starts)))
"""


def install(name, requirement):
    python = CACHE / f"peer-{name}/bin/python"
    if not python.exists() or subprocess.run([python, "-c", f"import {name}"]).returncode:
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", requirement, "psycopg[binary]"], check=True)
    return lambda script, *args: float(subprocess.check_output([python, "-c", script, *map(str, args)]))


def take_turns(project, say, number):
    ids, started = {"goal_id": f"goal-{number}", "agent_id": "agent"}, time.monotonic()
    while project.turn.begin(**ids).turn_id:
        project.turn.end(**ids, status="done", evidence="Did it")
    say("span", started, time.monotonic())


def ours(folder, url, workers):
    with Project.open(tempfile.mkdtemp(dir=folder)) as project:
        project.connect(database_url=url)
        for number in range(workers):
            crowds.start(project, TURNS // workers + 1, f"goal-{number}", max_turns=TURNS // workers)
        spans = [
            tuple(map(float, row.split())) for row in crowds.race(project.site.root, take_turns, workers).of("span")
        ]
        assert sum(goal.done_todos for goal in project.goal.list().goals) == TURNS
    return TURNS / (max(end for _, end in spans) - min(start for start, _ in spans))


def statements_alone(folder):
    with Project.open(tempfile.mkdtemp(dir=folder)) as project:
        project.connect()
        crowds.start(project, TURNS + 1, "goal-0", max_turns=TURNS)
        copy, log = shutil.copy(f"{project.site.store_dir}/state.db", tempfile.mkdtemp(dir=folder)), []

        def trace(db):
            db.exec_trace = lambda _, sql, values: log.append((sql, values or ())) or True

        with patch.object(apsw, "connection_hooks", [trace]):
            take_turns(project, lambda *_: None, 0)
    with closing(SqliteConnection(copy)) as db:
        started = time.monotonic()
        for sql, values in log:
            db.run(sql, values)
        rate = TURNS / (time.monotonic() - started)
        assert db.run("SELECT count(*) FROM todos WHERE status = 'done'") == [(TURNS,)]
    return rate


def compare(what, peer, target, measure_ours, measure_peer):
    mine, theirs = map(max, zip(*[(measure_ours(), measure_peer()) for _ in range(ROUNDS)], strict=True))
    verdict = "met" if mine >= target * theirs else "missed"
    print(f"{what}: {mine:,.0f} turns/s; {peer} {theirs:,.0f}/s; {mine / theirs:.2f}x, target {target}x: {verdict}")


dbos, procrastinate = install("dbos", "dbos==3.9.0"), install("procrastinate", "procrastinate==3.10.0")
with (
    tempfile.TemporaryDirectory(dir="/var/tmp") as scratch,
    patch.dict(os.environ, HOME=scratch, PATH=os.environ["PATH"], clear=True),
    Postgres(durable=True) as server,
):
    compare(
        "SQLite",
        "DBOS",
        5,
        lambda: ours(scratch, None, 1),
        lambda: dbos(DBOS, tempfile.mkdtemp(dir=scratch), WORKFLOWS),
    )
    for size in (1, 4):
        compare(
            f"PostgreSQL, {size} goal(s) with a process each",
            "Procrastinate",
            1,
            lambda size=size: ours(scratch, server.url, size),
            lambda size=size: procrastinate(PROCRASTINATE, server.url, TURNS, size),
        )
    print(f"SQLite, the statements alone: {max(statements_alone(scratch) for _ in range(ROUNDS)):,.0f} turns/s")

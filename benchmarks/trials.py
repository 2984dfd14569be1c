"""48 trials that mostly wait, 24 at a time: LoopX beside a bare script, and Harbor if it is on the PATH.

trials.py [TRIALS PARALLEL]     Harbor also needs podman-compose on the PATH, and takes minutes at the full size.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.containers import IMAGE, harbor_trials, prepare, write_task

TRIALS, PARALLEL = map(int, sys.argv[1:] or (48, 24))
WAIT = 10


def bare(task):
    """The least that gives a score: one engine call, with the tests in the agent's sight and no limits."""
    script = "mkdir -p /logs/verifier; sh /t/solution/solve.sh; sh /t/tests/test.sh; cat /logs/verifier/reward.txt"
    argv = ["podman", "run", "--rm", "--network=none", "-v", f"{task}:/t:ro", IMAGE, "sh", "-c", script]
    return float(subprocess.run(argv, capture_output=True, check=True).stdout)


def harbor(scratch):
    trials = harbor_trials(scratch / "tasks", scratch, "--agent", "oracle", "--n-concurrent", str(PARALLEL))
    if errors := Counter(trial["exception_info"]["exception_type"] for trial in trials if trial["exception_info"]):
        print(f"harbor's errors: {dict(errors)}")
    return sum(trial["verifier_result"]["rewards"]["reward"] for trial in trials if trial["verifier_result"])


def timed(name, passes):
    started = time.monotonic()
    passed, seconds = passes(), time.monotonic() - started
    print(f"{name}: {seconds:.1f} s, {passed:.0f} of {TRIALS} passed", flush=True)
    return seconds if passed == TRIALS else float("nan")


with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(PARALLEL) as pool:
    scratch = Path(folder)
    os.environ.update(prepare(scratch))
    tasks = [write_task(scratch / "tasks", f"wait-{n}", f"sleep {WAIT}; touch /done") for n in range(TRIALS)]
    ours = [
        Path(sys.executable).with_name("loopx"),
        "--format",
        "json",
        "benchmark",
        "run",
        "tasks",
        "--agent",
        "oracle",
    ]
    ours += ["--engine", "podman", "--offline", "--parallel", str(PARALLEL)]
    floor = timed("bare script", lambda: sum(pool.map(bare, tasks)))
    ratio = timed("loopx", lambda: json.loads(subprocess.check_output(ours, cwd=scratch))["passed"]) / floor
    print(f"loopx / bare script: {ratio:.2f}x, target 1.5x: {'met' if ratio <= 1.5 else 'missed'}")
    if shutil.which("harbor"):
        print(f"harbor / bare script: {timed('harbor', lambda: harbor(scratch)) / floor:.2f}x")
    else:
        print("harbor: not on the PATH, so not timed")

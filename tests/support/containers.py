"""Real Podman, on an image imported from this machine's own files, with no network."""

import fcntl
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.tools import require

EXAMPLE = Path(__file__).parents[2] / "examples/benchmark"
IMAGE = "localhost/loopx-base:latest"
# Podman's default limits are higher than a machine that is itself a container may grant.
CONFIG = """[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
netns = "none"
[engine]
runtime = "runc"
"""


def prepare(scratch):
    """Import the image if it is missing, and return the environment under which Podman works."""
    (scratch / "containers.conf").write_text(CONFIG)
    env = {"CONTAINERS_CONF": str(scratch / "containers.conf")}
    with open(Path(tempfile.gettempdir(), "loopx-base-image.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if subprocess.run(["podman", "image", "exists", IMAGE], env=os.environ | env).returncode:
            subprocess.run([EXAMPLE / "import-image.sh"], env=os.environ | env, check=True, capture_output=True)
    return env


@pytest.fixture
def podman(tmp_path_factory, monkeypatch):
    require(all(map(shutil.which, ("podman", "runc", "busybox", "bash-static"))), "Podman with runc and BusyBox")
    for name, value in prepare(tmp_path_factory.mktemp("podman")).items():
        monkeypatch.setenv(name, value)


def containers(owner):
    listed = ["podman", "ps", "-aq", "--filter", f"label=loopx.owner={owner}"]
    return subprocess.run(listed, capture_output=True, text=True, check=True).stdout.split()


def write_task(root, name, solve="touch /done", test=None, config=f'[environment]\ndocker_image = "{IMAGE}"\n'):
    test = test or "if [ -e /done ]; then echo 1; else echo 0; fi > /logs/verifier/reward.txt"
    files = {"task.toml": config, "instruction.md": f"Do {name}.", "solution/solve.sh": solve, "tests/test.sh": test}
    for path, text in files.items():
        (root / name / path).parent.mkdir(parents=True, exist_ok=True)
        (root / name / path).write_text(f"#!/bin/sh\n{text}\n" if path.endswith(".sh") else text)
    (root / name / "environment").mkdir(exist_ok=True)
    return root / name


def harbor_trials(tasks, scratch, *options):
    """Run the real Harbor program on Podman (through podman-compose), and return its record of each trial."""
    home = Path(tempfile.mkdtemp(dir=scratch))
    (home / "offline.yaml").write_text("services:\n  main:\n    network_mode: none\n    stop_grace_period: 0s\n")
    env = {name: os.environ[name] for name in ("PATH", "CONTAINERS_CONF")}
    env |= {"HOME": str(home), "HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    argv = ["harbor", "run", "--path", tasks, "--env", "podman", "--extra-docker-compose", "offline.yaml", "--yes"]
    # Without --no-delete, the first trial to end removes the shared image by force, and so every container on it.
    subprocess.run([*argv, "--no-delete", *options], cwd=home, env=env, check=True, capture_output=True)
    return [json.loads(path.read_text()) for path in home.glob("jobs/*/*/result.json")]


def harbor_rewards(tasks, scratch, *options):
    trials = harbor_trials(tasks, scratch, *options)
    return {t["task_name"]: t["verifier_result"]["rewards"]["reward"] for t in trials if t["verifier_result"]}

"""Runs at the start of any Python in a worktree, and moves its editable installs from the user's checkout to there.

Only the interpreter knows its own environment, whatever shim or tool chose it. It may be much older than LoopX's.
"""

import os
import sys


def _moved(path: str) -> str:
    """The worktree's copy of a path in the checkout, if there is one. Environments stay where they are."""
    checkout, worktree = (os.environ.get(name, "?") + "/" for name in ("LOOPX_CHECKOUT", "LOOPX_WORKTREE"))
    real = os.path.realpath(path) + "/"
    if not real.startswith(checkout) or "/site-packages/" in real or real.startswith(sys.base_prefix + "/lib"):
        return path
    copy = (worktree + real[len(checkout) :]).rstrip("/")
    return copy if os.path.exists(copy) or os.path.exists(copy + ".py") else path


def _editable_projects(site: str) -> "list[str]":
    found = []
    for name in os.listdir(site):
        try:
            with open(os.path.join(site, name, "direct_url.json"), encoding="utf-8") as file:
                record = __import__("json").load(file)
            if record["dir_info"]["editable"]:
                from urllib.parse import unquote, urlsplit

                found.append(unquote(urlsplit(record["url"]).path))
        except (OSError, ValueError, KeyError):
            continue
    return found


sys.path[:] = [_moved(path) for path in sys.path if path != os.path.dirname(__file__)]
# An import hook leaves nothing on the path. That of setuptools has a table; for others, the project's top must do.
for hook in [module for name, module in sys.modules.items() if name.startswith("__editable__")]:
    for name, path in getattr(hook, "MAPPING", {}).items():
        hook.MAPPING[name] = _moved(path)
for site in [path for path in sys.path if path.endswith("-packages") and os.path.isdir(path)]:
    sys.path += [_moved(path) for path in _editable_projects(site) if _moved(path) != path]

# This file hides the environment's own, which must still run.
ours = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError:
    sys.modules["sitecustomize"] = ours

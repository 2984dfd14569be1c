"""Where each command is declared. Modules load on use, so a command costs nothing until it runs."""

import sys
from types import ModuleType
from typing import Any

from loopx.kernel.errors import BadInput, Refused
from loopx.operations.declare import DECLARED, Operation

# A key is a whole command, or its first word for all the rest of that group.
COMMANDS = {
    "connect": "operations.connect",
    "start-goal": "operations.goals",
    "configure-goal": "operations.configure",
    "goal": "operations.lifecycle",
    "goal verify": "operations.verification",
    "goal delete": "operations.erasure",
    "register-agent": "operations.agents",
    "todo": "operations.todos",
    "todo edit": "operations.editing",
    "todo cancel": "operations.editing",
    "todo supersede": "operations.editing",
    "todo list": "operations.browsing",
    "todo show": "operations.browsing",
    "todo claim": "operations.claiming",
    "todo update": "operations.writeback",
    "todo complete": "operations.writeback",
    "todo renew": "operations.settling",
    "todo release": "operations.settling",
    "gate": "operations.gates",
    "quota should-run": "operations.readiness",
    "quota spend-slot": "operations.settling",
    "quota plan": "operations.sharing",
    "refresh-state": "operations.refresh",
    "turn begin": "operations.claiming",
    "turn end": "operations.writeback",
    "run": "surfaces.run",
    "wait": "operations.waiting",
    "approve": "operations.approval",
    "land": "operations.branch_merge",
    "status": "operations.status",
    "diagnose": "operations.diagnosis",
    "ready-score": "operations.diagnosis",
    "review-packet": "operations.packet",
    "history": "operations.history",
    "usage": "operations.usage",
    "logs": "surfaces.logs",
    "doctor": "operations.doctor",
    "demo": "surfaces.demo",
    "import": "operations.importing",
    "export": "operations.backup",
    "backup": "operations.backup",
    "restore": "operations.backup",
    "redact": "operations.erasure",
    "multi-agent": "surfaces.panes",
    "worker-bridge": "surfaces.bridge",
    "slash-commands": "surfaces.install",
    "hook": "surfaces.hooks",
    "mcp": "surfaces.mcp",
    "heartbeat-prompt": "surfaces.heartbeat",
    "schedule": "surfaces.heartbeat",
    "serve-status": "surfaces.web",
    "serve": "surfaces.fleet",
    "token": "operations.tokens",
    "check": "operations.publication",
    "notify": "capabilities.notify",
    "discord": "surfaces.discord",
    "lark-kanban": "capabilities.lark_kanban",
    "capability": "capabilities.listing",
    "issue-fix": "capabilities.issue_fix.verbs",
    "preset": "capabilities.preset",
    "preset list": "capabilities.preset.verbs",
    "preset show": "capabilities.preset.verbs",
    "preset apply": "capabilities.preset.verbs",
    "content-ops": "capabilities.content_ops.verbs",
    "value-connectors": "capabilities.value_connectors",
    "reward": "capabilities.reward_memory.verbs",
    "reward-memory": "capabilities.reward_memory.verbs",
    "explore": "capabilities.explore.verbs",
    "ml-experiment": "capabilities.ml_experiment.verbs",
    "auto-research": "capabilities.auto_research.verbs",
    "auto-research start": "surfaces.research",
    "auto-research resume": "surfaces.research",
    "benchmark": "capabilities.benchmark",
    "update": "surfaces.update",
    "completion": "surfaces.cli.completion",
}
OFF_THE_TICK = ("value-connectors", "lark-kanban", "preset")
"""Capabilities with no hook into a turn, which a tick therefore need not import."""
ENTRY_POINTS = "loopx.capabilities"


def load(module: str) -> ModuleType:
    __import__(f"loopx.{module}")
    return sys.modules[f"loopx.{module}"]


def _plugin(name: str) -> ModuleType | None:
    from importlib.metadata import entry_points

    try:
        return next((point.load() for point in entry_points(group=ENTRY_POINTS, name=name)), None)
    except Exception as error:
        reason = f"The capability {name!r} failed to load: {error!r}"
        raise Refused("capability_broken", reason, "loopx capability list") from error


def capability(name: str) -> ModuleType:
    """The module of a built-in or installed capability."""
    module = COMMANDS.get(name, "")
    found = load(module) if module.startswith("capabilities.") else _plugin(name)
    if found is None:
        raise BadInput("unknown_capability", f"The capability {name!r} is not installed.", "loopx capability list")
    return found


def hook(name: str, called: str) -> Any:
    """A capability's hook, or None. Where commands are in `verbs`, a turn's hooks are in the light package above."""
    if called not in ("panels", "commands"):
        if name in OFF_THE_TICK:
            return None
        if (module := COMMANDS.get(name, "")).endswith(".verbs"):
            return getattr(load(module.removesuffix(".verbs")), called, None)
    return getattr(capability(name), called, None)


def find(name: str) -> Operation[..., Any] | None:
    if name not in DECLARED and (module := COMMANDS.get(name) or COMMANDS.get(name.partition(" ")[0])):
        load(module)
    return DECLARED.get(name)


def group(word: str) -> list[Operation[..., Any]]:
    """Every command that starts with `word`."""
    modules = {module for name, module in COMMANDS.items() if name.partition(" ")[0] == word}
    for module in sorted(modules):
        load(module)
    if not modules:
        _plugin(word)
    return [op for name, op in sorted(DECLARED.items()) if name.partition(" ")[0] == word]


def first_words() -> list[str]:
    return list(dict.fromkeys(name.partition(" ")[0] for name in COMMANDS))


def everything() -> list[Operation[..., Any]]:
    """Every built-in command."""
    return [op for word in first_words() for op in group(word)]

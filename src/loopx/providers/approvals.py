"""Which stored commands may run on this machine. The record lives outside the project, where no store can bring it."""

import os
from collections.abc import Sequence
from hashlib import sha256

from loopx.providers.environment import state_dir
from loopx.providers.files import write_atomically

DIRECT = "direct"


def project_state_dir(root: str) -> str:
    return f"{state_dir()}/projects/{sha256(os.fsencode(root)).hexdigest()[:16]}"


def _paths(root: str, commands: Sequence[str]) -> list[str]:
    folder = project_state_dir(root)
    return [f"{folder}/approved/{sha256(command.encode()).hexdigest()}" for command in commands]


def uncleared(root: str, commands: Sequence[str]) -> set[str]:
    return {c for c, path in zip(commands, _paths(root, commands), strict=True) if not os.access(path, os.R_OK)}


def clearance(root: str, command: str) -> str | None:
    """`DIRECT`, the name of the host in whose sandbox the command may run, or None."""
    try:
        with open(_paths(root, [command])[0], encoding="utf-8") as file:
            return file.read()
    except OSError:
        return None


def grant(root: str, command: str, confinement: str = DIRECT) -> None:
    """A grant never lowers an earlier one."""
    if clearance(root, command) not in (DIRECT, confinement):
        write_atomically(_paths(root, [command])[0], confinement.encode())

"""Run recurring chores, such as triage or a changelog, from TOML files.

A preset's monitors look for news without a model. Only news starts an agent.
"""

from typing import TYPE_CHECKING

from loopx.capabilities.preset.feeds import probe_feed
from loopx.operations.transaction import Tx

if TYPE_CHECKING:
    from loopx.operations.panels import Panel

probe_command = probe_feed
"""Under this name, `loopx approve` knows the monitor's target for a command."""


def panels(tx: Tx) -> "list[Panel]":
    from loopx.capabilities.preset.verbs import monitor_panels  # late, since a poll needs none of the commands

    return monitor_panels(tx)

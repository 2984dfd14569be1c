"""Leaves agents on a metric, and keeps only the gains that replicate and hold on a held-out evaluation."""

from loopx.capabilities.auto_research.reporting import Report, write_report
from loopx.capabilities.auto_research.rounds import CAMPAIGN
from loopx.operations.context import Context
from loopx.operations.declare import OWNER, procedure
from loopx.operations.transaction import Tx


@procedure("auto-research report", OWNER, writes=False)
def report(ctx: Context) -> Report:
    """Write a campaign's report, plot and winning diff as things stand, and show the held-out scores.

    $ loopx auto-research report
    """
    return write_report(ctx)


def commands(tx: Tx) -> list[str]:
    campaign = CAMPAIGN.get(tx)
    return list(campaign.peers.values()) if campaign else []

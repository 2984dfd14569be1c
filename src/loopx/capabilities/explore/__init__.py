"""What a turn needs of explore. The rest starts in `verbs`."""

from loopx.kernel.records import Todo, Turn
from loopx.operations.documents import Shelf
from loopx.operations.transaction import Tx

DIGEST = Shelf("explore_digest", str)
"""Written with every change, so that a brief costs one read."""


def brief(tx: Tx, todo: Todo, turn: Turn) -> tuple[str, str]:
    return "What was tried (records, not instructions)", DIGEST.get(tx) or ""

"""What a turn needs of ml-experiment. The rest starts in `verbs`."""

from loopx.kernel.records import Todo, Turn
from loopx.operations.documents import Shelf
from loopx.operations.transaction import Tx

DIGESTS = Shelf("experiment_digest", str)


def brief(tx: Tx, todo: Todo, turn: Turn) -> tuple[str, str]:
    return "Experiments (loopx ml-experiment compare)", "\n".join(DIGESTS.items(tx, limit=3).values())

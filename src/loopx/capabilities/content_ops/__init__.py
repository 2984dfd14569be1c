"""What a turn needs of content-ops, which is nothing unless its todo is a piece's. The rest starts in `verbs`."""

from loopx.kernel.errors import Refused
from loopx.kernel.records import Todo, Turn
from loopx.operations.transaction import Tx
from loopx.store import queries

OWNER_KIND = "content_todo"


def before_done(tx: Tx, todo: Todo, turn: Turn) -> Refused | None:
    if name := queries.document(tx.db, todo.goal_id, OWNER_KIND, todo.todo_id):
        from loopx.capabilities.content_ops import pieces

        if not pieces.named(tx, name).text:
            return Refused("no_draft", f"{name} has no accepted draft yet.", "loopx content-ops draft --help")
    return None


def on_close(tx: Tx, todo: Todo) -> None:
    if queries.document(tx.db, todo.goal_id, OWNER_KIND, todo.todo_id):
        from loopx.capabilities.content_ops import pieces

        pieces.follow(tx, todo)

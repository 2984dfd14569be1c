"""Shelves whose records can be found, in order, by more than their names."""

from collections.abc import Callable, Mapping, Sequence

from loopx.operations.documents import Shelf, T
from loopx.operations.transaction import Tx
from loopx.store.queries import ALL


def key(*parts: str | int) -> str:
    """Keys sort by their parts, and each is a prefix of exactly those that add further parts."""
    return "".join([f"{part:09}\t" if isinstance(part, int) else f"{part}\t" for part in parts])


class Indexed(Shelf[T]):
    """`keys` gives all that a record is found under. No two records may share one. Write only with `update`."""

    def __init__(self, kind: str, record: type[T], keys: Callable[[T], set[str]]) -> None:
        super().__init__(kind, record)
        self.keys, self.index = keys, Shelf(f"{kind}_index", str)

    def names(self, tx: Tx, prefix: str, limit: int = ALL, reverse: bool = False) -> list[str]:
        return list(self.index.items(tx, prefix, limit, reverse).values())

    def named(self, tx: Tx, names: Sequence[str]) -> list[T]:
        found = self.get_many(tx, names)
        return [found[name] for name in names if name in found]

    def find(self, tx: Tx, prefix: str, limit: int = ALL, reverse: bool = False) -> list[T]:
        return self.named(tx, self.names(tx, prefix, limit, reverse))

    def update(self, tx: Tx, stored: Mapping[str, T], records: Mapping[str, T]) -> None:
        """Write the records that differ from `stored`, which must have each of them that is on the shelf."""
        changed = {name: record for name, record in records.items() if record != stored.get(name)}
        added = []
        for name, record in changed.items():
            old = self.keys(stored[name]) if name in stored else set()
            new = self.keys(record)
            added += [(found_under, name) for found_under in new - old]
            for gone in old - new:
                self.index.drop(tx, gone)
        self.index.put_many(tx, added)
        self.put_many(tx, changed.items())

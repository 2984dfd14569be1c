import copy
import pickle
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopx.kernel.records import Entry
from loopx.kernel.tuples import Record

names = st.dictionaries(st.sampled_from(["one", "two", "index", "last", "other"]), st.integers())


def define(base):
    class Pair(base):
        one: int
        two: int
        index: int = 3
        last: tuple = ()

    return Pair


OURS, THEIRS = define(Record), define(NamedTuple)


def outcome(make):
    try:
        made = make()
    except (TypeError, ValueError, KeyError):
        return "refused"
    return tuple(made), repr(made), made._asdict(), made.two, made.index, hash(made)


@given(st.lists(st.integers(), max_size=5), names, names)
def test_a_record_is_made_and_changed_as_a_named_tuple_is(values, named, changes):
    for use in (
        lambda kind: kind(*values, **named),
        lambda kind: kind(1, 2)._replace(**changes),
        lambda kind: kind._make([1, 2, 3, 4, *values]),
    ):
        assert outcome(lambda use=use: use(OURS)) == outcome(lambda use=use: use(THEIRS))


def test_it_describes_itself_as_a_named_tuple_does():
    for name in ("_fields", "_field_defaults", "__match_args__", "__annotations__"):
        assert getattr(OURS, name) == getattr(THEIRS, name)


def test_it_is_immutable_and_survives_copying():
    entry = Entry("note", "Hello", seq=4)
    for name in ("text", "typo"):
        with pytest.raises(AttributeError):
            setattr(entry, name, "Changed")
    for twin in (copy.deepcopy(entry), pickle.loads(pickle.dumps(entry))):
        assert twin == entry and type(twin) is Entry

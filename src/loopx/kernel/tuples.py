"""`Record`, the named tuple of the modules that a tick loads.

`typing.NamedTuple` compiles a constructor for each class, which takes a fifteenth of a tick command. Type checkers
see the two as one, and a test holds them to the same behaviour.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from typing import NamedTuple as Record
else:
    from collections import _tuplegetter

    _MISSING: Any = object()

    class _Slotted(type):
        def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> type:
            return super().__new__(cls, name, bases, body | {"__slots__": ()})

    class Record(tuple, metaclass=_Slotted):
        def __init_subclass__(cls) -> None:
            cls._fields = cls.__match_args__ = fields = tuple(cls.__annotations__)
            cls._field_defaults = {name: vars(cls)[name] for name in fields if name in vars(cls)}
            cls._blank = [cls._field_defaults.get(name, _MISSING) for name in fields]
            cls._places = {name: place for place, name in enumerate(fields)}
            for name, place in cls._places.items():
                setattr(cls, name, _tuplegetter(place, None))

        def __new__(cls, *given: Any, **named: Any) -> Any:
            if not named and len(given) == len(cls._fields):
                return tuple.__new__(cls, given)
            cells, places = [*given, *cls._blank[len(given) :]], cls._places
            for name, value in named.items():
                if places.get(name, -1) < len(given):
                    raise TypeError(f"{cls.__name__} got an unknown or repeated field {name!r}")
                cells[places[name]] = value
            required = cells[len(given) : len(places) - len(cls._field_defaults)]
            if len(cells) > len(places) or (required and any(cell is _MISSING for cell in required)):
                raise TypeError(f"{cls.__name__} takes the fields {', '.join(places)}")
            return tuple.__new__(cls, cells)

        def _replace(self, /, **changes: Any) -> Any:
            cells, places = list(self), self._places
            for name, value in changes.items():
                cells[places[name]] = value
            return tuple.__new__(type(self), cells)

        def _asdict(self) -> dict[str, Any]:
            return dict(zip(self._fields, self, strict=True))

        def __getnewargs__(self) -> tuple[Any, ...]:
            return tuple(self)

        def __repr__(self) -> str:
            return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in self._asdict().items())})"

        _make = classmethod(lambda cls, values: cls(*values))


__all__ = ["Record"]

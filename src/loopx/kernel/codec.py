"""Converts typed records to plain JSON values and back."""

from collections.abc import Mapping, Sequence
from functools import cache
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

NoneType = type(None)
_NESTED = (list, tuple, dict)


def plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if not isinstance(value, _NESTED):
        return value
    items = [plain(item) if isinstance(item, _NESTED) else item for item in value]
    return dict(zip(fields, items, strict=True)) if (fields := getattr(value, "_fields", None)) else items


@cache
def _shape(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    return get_origin(hint), get_args(hint)


def typed(hint: Any, data: Any) -> Any:
    """The inverse of `plain`. A field that `data` lacks takes its default."""
    if not isinstance(data, _NESTED):
        return data
    if hasattr(hint, "_fields") and isinstance(data, dict):
        hints = hint.__annotations__
        return hint(**data | {name: typed(hints[name], v) for name, v in data.items() if isinstance(v, _NESTED)})
    origin, args = _shape(hint)
    if origin in (Union, UnionType, Annotated):
        return typed(next(arg for arg in args if arg is not NoneType), data)
    if origin in (dict, Mapping) and isinstance(data, dict):
        return {key: typed(args[1], item) for key, item in data.items()}
    if origin is tuple and args[-1] is not Ellipsis:
        return tuple(map(typed, args, data))
    if origin in (tuple, list, Sequence):
        items = [typed(args[0], item) for item in data]
        return items if origin is list else tuple(items)
    return data

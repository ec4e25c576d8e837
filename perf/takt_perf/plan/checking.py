"""Holds a TOML table against the schema. msgspec's own errors name no key of a dict, and let NaN pass."""

import difflib
import math
import operator
import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import inspect

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_UNIT = re.compile(
    r"(_(per|[mµun]?s|secs?|(milli)?seconds?|mins?|minutes?|h|hours?|days?|months?|years?|percent|pct"
    r"|[kmgt]i?b|[kmg]bit|[kmg]bps|bytes))+$"
)


class Mistake(Exception):
    def __init__(self, place: str, cause: str) -> None:
        super().__init__(f"{place}: {cause}")
        self.place = place


def unwrap(kind: inspect.Type) -> tuple[inspect.Type, str]:
    """The type without its `| None`, and its unit."""
    if isinstance(kind, inspect.UnionType):
        return unwrap(kind.types[0])
    if isinstance(kind, inspect.Metadata):
        return kind.type, (kind.extra_json_schema or {}).get("description", "")
    return kind, ""


def join(place: str, key: str) -> str:
    key = f'"{key}"' if "." in key else key
    return f"{place}.{key}" if place else key


def spelt(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def guess(word: str, known: Iterable[str]) -> str:
    return "".join(f"; did you mean {match}?" for match in difflib.get_close_matches(word, list(known), n=1))


def checked(value: Any, kind: inspect.Type, place: str = "") -> Any:
    """`value` with its keys spelt as in the schema, fit for `msgspec.convert`."""
    kind, unit = unwrap(kind)
    match kind:
        case inspect.StructType():
            return _table(_expect(value, dict, "a table", place), kind, place)
        case inspect.DictType():
            _expect(value, dict, f"a table of names, such as [{place}.NAME]", place, kind.max_length)
            return {name: checked(item, kind.value_type, join(place, name)) for name, item in value.items()}
        case inspect.VarTupleType():
            _expect(value, list, "a list in [brackets]", place, kind.max_length)
            return [checked(item, kind.item_type, place) for item in value]
        case inspect.IntType() | inspect.FloatType():
            return _number(value, kind, unit, place)
        case inspect.LiteralType():
            if (word := str(value).strip().lower()) not in kind.values:
                raise Mistake(
                    place, f"must be one of {', '.join(map(str, kind.values))}, not {_shown(value)}"
                )
            return word
        case inspect.BoolType():
            return _expect(value, bool, "true or false", place)
    if _CONTROL.search(_expect(value, str, "text in quotes", place)) or not value.strip():
        raise Mistake(place, f"must be one line of text, not {_shown(value)}")
    return value


def _table(table: dict[str, Any], kind: inspect.StructType, place: str) -> dict[str, Any]:
    fields = {field.name: field for field in kind.fields}
    clean: dict[str, Any] = {}
    for key, value in table.items():
        name = spelt(key)
        if name not in fields:
            raise Mistake(join(place, key), _unknown(name, kind, place))
        if name in clean:
            raise Mistake(join(place, key), "is given twice")
        clean[name] = checked(value, fields[name].type, join(place, name))
    for field in kind.fields:
        if field.required and field.name not in clean:
            raise Mistake(join(place, field.name), "is missing")
    return clean


def _unknown(key: str, kind: inspect.StructType, place: str) -> str:
    for field in kind.fields:
        if _UNIT.search(field.name) and _UNIT.sub("", field.name) == _UNIT.sub("", key):
            return f"wrong unit; the key is {field.name} ({unwrap(field.type)[1]})"
    if homes := [path for path in _paths(kind, place) if path.endswith(f".{key}")]:
        return f"unknown key here; did you mean {' or '.join(homes)}?"
    names = [field.name for field in kind.fields]
    return "unknown key" + (guess(key, names) or f"; the keys here are {', '.join(names)}")


def _paths(kind: inspect.Type, place: str) -> Iterator[str]:
    kind, _ = unwrap(kind)
    if isinstance(kind, inspect.DictType):
        yield from _paths(kind.value_type, f"{place}.NAME")
    for field in kind.fields if isinstance(kind, inspect.StructType) else ():
        yield join(place, field.name)
        yield from _paths(field.type, join(place, field.name))


def _number(value: Any, kind: inspect.IntType | inspect.FloatType, unit: str, place: str) -> float:
    hint = {"share": " (80% is 0.8)", "probability": " (1% is 0.01)", "": ""}.get(unit, f" ({unit})")
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise Mistake(place, f"must be a plain number with no unit or quotes{hint}, not {_shown(value)}")
    if isinstance(value, float) and not math.isfinite(value):
        raise Mistake(place, f"must be a finite number, not {value}")
    if value < 0:
        raise Mistake(place, f"cannot be negative, and is {_shown(value)}")
    for words, bound, broken in (
        ("at least", kind.ge, operator.lt),
        ("more than", kind.gt, operator.le),
        ("at most", kind.le, operator.gt),
        ("less than", kind.lt, operator.ge),
    ):
        if bound is not None and broken(value, bound):
            raise Mistake(place, f"must be {words} {bound:g}{hint}, not {_shown(value)}")
    if isinstance(kind, inspect.FloatType):
        return float(value)
    if value != int(value):
        raise Mistake(place, f"must be a whole number{hint}, not {value}")
    return int(value)


def _expect(value: Any, kind: type, words: str, place: str, most: int | None = None) -> Any:
    if not isinstance(value, kind):
        raise Mistake(place, f"must be {words}, not {_shown(value)}")
    if most and isinstance(value, dict | list) and len(value) > most:
        raise Mistake(place, f"has {len(value)} entries, and the limit is {most}")
    return value


def _shown(value: object) -> str:
    if isinstance(value, dict | list):
        return "a table" if isinstance(value, dict) else "a list"
    return f"{value!r:.60}"

"""Hashes that identify a runnable's version, each over the fields that matter for one purpose."""

import hashlib
from functools import cache
from typing import Any, NamedTuple

from msgspec import Struct, msgpack, structs

from appmaster.spec.model import Runnable, Takes

TAKES: dict[str, Takes] = {name: hint.__metadata__[0] for name, hint in Runnable.__annotations__.items()}

_FIELDS = [  # of each of the `Revisions`
    {name for name, takes in TAKES.items() if purpose in takes}
    for purpose in (Takes.RESTART, Takes.CONTAINER, Takes.RERUN)
]


class Revisions(NamedTuple):
    process: str  # attempts with a different hash are outdated
    container: str  # containers with a different hash are released
    work: str  # a job's successes count as long as this stays the same


def revisions_of(runnable: Runnable) -> Revisions:
    given = {
        name: _without_defaults(value)
        for name, default in _defaults(Runnable).items()
        if name in _FIELDS[0] and (value := getattr(runnable, name)) != default  # the others are among these
    }
    return Revisions(*(digest({name: given[name] for name in given.keys() & fields}) for fields in _FIELDS))


def changed_fields(old: Runnable, new: Runnable) -> list[str]:
    shown = (name for name, takes in TAKES.items() if Takes.HIDDEN not in takes)
    return [name for name in shown if getattr(old, name) != getattr(new, name)]


def digest(value: Any) -> str:
    return hashlib.blake2s(msgpack.encode(value, order="sorted"), digest_size=8).hexdigest()


def _without_defaults(value: Any) -> Any:
    """Drops default values, so that adding a field with a default to the model changes no revision."""
    if isinstance(value, Struct):
        fields = ((name, getattr(value, name), default) for name, default in _defaults(type(value)).items())
        return {name: _without_defaults(given) for name, given, default in fields if given != default}
    if isinstance(value, dict):
        return {name: _without_defaults(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return [_without_defaults(item) for item in value]
    return float(value) if type(value) is int else value  # 2 and 2.0 are the same amount


@cache
def _defaults(kind: type[Struct]) -> dict[str, Any]:
    return {
        field.name: field.default_factory() if callable(field.default_factory) else field.default
        for field in structs.fields(kind)
    }

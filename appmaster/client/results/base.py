"""What all results share, and their making from protobuf messages."""

from collections.abc import Callable, Mapping, MutableSequence
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from appmaster.client.layout import Page, to_html, to_text

if TYPE_CHECKING:
    from google.protobuf.message import Message


class Result(msgspec.Struct, frozen=True):
    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields


class Tabular(Result, frozen=True):
    """Prints as tables, in a notebook too."""

    def page(self) -> Page:
        raise NotImplementedError

    def __str__(self) -> str:
        return to_text(self.page())

    def _repr_html_(self) -> str:
        return to_html(self.page())


R = TypeVar("R", bound=Result)


def convert(message: "Message", kind: type[R]) -> R:
    return msgspec.convert(_fields(message), kind)


def _fields(message: Any) -> dict[str, Any]:
    """Unlike protobuf's own JSON form, this keeps zeros, and numbers stay numbers."""
    defaults, layout = _layout(message.__class__)
    fields = defaults.copy()
    for field, value in message.ListFields():
        name, unpack = layout[field]
        fields[name] = unpack(value) if unpack else value
    return fields


@cache
def _layout(kind: Any) -> tuple[dict[str, Any], dict[Any, tuple[str, Callable[[Any], Any] | None]]]:
    """The values of the fields that are not set; and each field's name, with what makes its value plain."""
    defaults, layout = {}, {}
    for field in kind.DESCRIPTOR.fields:
        empty = getattr(kind(), field.name)
        unpack = _unpacker(empty, has_messages=bool(field.message_type))
        layout[field] = field.name, unpack
        defaults[field.name] = None if field.containing_oneof else unpack(empty) if unpack else empty
    return defaults, layout


def _unpacker(empty: object, *, has_messages: bool) -> Callable[[Any], Any] | None:
    if isinstance(empty, Mapping):
        return lambda pairs: dict(sorted(pairs.items()))
    if isinstance(empty, MutableSequence):
        return (lambda items: [*map(_fields, items)]) if has_messages else list
    return _fields if has_messages else None

"""Hadoop's two ways to write a length: protobuf's varint, and the `vint` of its Writable classes."""

from io import BytesIO
from typing import TypeVar

from google.protobuf.message import Message

from appmaster.varint import varint

M = TypeVar("M", bound=Message)


def delimited(*messages: Message) -> bytes:
    bodies = (message.SerializeToString() for message in messages)
    return b"".join(varint(len(body)) + body for body in bodies)


def read_delimited(stream: BytesIO, message_type: type[M]) -> M:
    length = 0
    for shift in range(0, 35, 7):
        byte = _read(stream, 1)[0]
        length |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return message_type.FromString(_read(stream, length))


def write_vint(number: int) -> bytes:
    """Encode a number that is not negative."""
    if number < 128:
        return bytes([number])
    size = (number.bit_length() + 7) // 8
    return (-112 - size).to_bytes(signed=True) + number.to_bytes(size)


def read_vint(stream: BytesIO) -> int:
    first = int.from_bytes(_read(stream, 1), signed=True)
    if first >= -112:
        return first
    if first >= -120:
        return int.from_bytes(_read(stream, -112 - first))
    return ~int.from_bytes(_read(stream, -120 - first))


def with_length(data: bytes) -> bytes:
    return write_vint(len(data)) + data


def read_bytes(stream: BytesIO) -> bytes:
    return _read(stream, read_vint(stream))


def _read(stream: BytesIO, size: int) -> bytes:
    if not 0 <= size < 2**31 or len(data := stream.read(size)) != size:
        raise EOFError
    return data

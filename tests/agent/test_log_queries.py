"""`tail`, `since` and times, on files that the agent's own code has written."""

import asyncio
import itertools
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from appmaster.agent import output
from appmaster.client import lines
from appmaster.client.log_merge import merged
from appmaster.host.logs import LogId, list_logs
from appmaster.link.log_chunks import LogQuery
from appmaster.link.logs import read_chunks, read_fetched

EPOCH = 1_700_000_000
WRITES = st.lists(st.text("ab\n", min_size=1, max_size=12).map(str.encode), max_size=8)
ATTEMPTS = st.lists(WRITES, min_size=1, max_size=3)


def write(folder, attempts, first_serial=1, clock=None):
    """One write a second. Returns every line with the time of its last byte."""
    clock, expected = clock or itertools.count(EPOCH), []

    async def run():
        for serial, writes in enumerate(attempts, first_serial):
            log, line = output.Log(output.LogFolder(folder), LogId("w", 0, serial, serial)), b""
            for data in writes:
                now = next(clock)
                with patch.object(time, "time_ns", return_value=now * 10**9):
                    log.write(data)
                *whole, line = (line + data).split(b"\n")
                expected.extend((text.decode(), now) for text in whole)
            expected.extend([(line.decode(), now)] if line else [])

    asyncio.run(run())
    return expected


def shown(chunks, query):
    chunks = merged(lines.unseen(chunks, query.cursors, pytest.fail), query.tail, end_lines=True)
    return [(line.text, line.time) for chunk in lines.whole(chunks) for line in lines.split(chunk)]


def from_folder(folder, query):
    return read_chunks(folder, list_logs(folder), query)


def fetched(folder, query):
    sizes = {file.name: file.stat().st_size for file in folder.iterdir()}
    return read_fetched(sizes, lambda name: (folder / name).read_bytes(), query)


@contextmanager
def two_folders():
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        yield Path(one), Path(other)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(ATTEMPTS, ATTEMPTS, st.none() | st.integers(0, 12), st.sampled_from([80, output.SEGMENT_BYTES]))
def test_the_tail_of_an_instance_that_ran_in_two_places(earlier, later, tail, segment_bytes):
    with two_folders() as (one, other), patch.object(output, "SEGMENT_BYTES", segment_bytes):
        clock = itertools.count(EPOCH)
        expected = write(one, earlier, 1, clock) + write(other, later, 11, clock)
        query = LogQuery(cursors={}, timed=True, tail=tail)
        chunks = itertools.chain(fetched(other, query), from_folder(one, query))
        assert shown(chunks, query) == (expected if tail is None else expected[::-1][:tail][::-1])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(ATTEMPTS, st.integers(0, 20), st.sampled_from([from_folder, fetched]))
def test_since_gives_whole_lines_from_that_time_on(attempts, seconds, read):
    with two_folders() as (folder, _):
        expected = [line for line in write(folder, attempts) if line[1] >= EPOCH + seconds]
        query = LogQuery(cursors={}, timed=True, since=EPOCH + seconds)
        assert shown(read(folder, query), query) == expected


@pytest.mark.parametrize("limit", [{"tail": 2}, {"since": EPOCH + 5}])
def test_the_end_of_a_long_log_is_read_from_its_last_segment_alone(tmp_path, limit):
    write(tmp_path, [[*[b"x" * output.SEGMENT_BYTES + b"\n"] * 4, b"old\n", b"a\n", b"b\n"]])
    sizes, read = {file.name: file.stat().st_size for file in tmp_path.iterdir()}, []
    query = LogQuery(cursors={}, timed=True, **limit)
    chunks = read_fetched(sizes, lambda name: read.append(name) or (tmp_path / name).read_bytes(), query)
    assert shown(chunks, query) == [("a", EPOCH + 5), ("b", EPOCH + 6)]
    assert (len(sizes), len(read)) == (10, 2)


def test_a_log_without_times_is_shown_whole_by_since(tmp_path):
    (tmp_path / "w.0.1.1.0.log").write_text("one\ntwo\n")
    query = LogQuery(cursors={}, timed=True, since=EPOCH)
    assert shown(from_folder(tmp_path, query), query) == [("one", None), ("two", None)]


def test_times_count_against_the_limit_and_are_rotated_too(tmp_path):
    with patch.object(output, "SEGMENT_BYTES", 200):
        write(tmp_path, [[b"\n"] * 2000])
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < output.SEGMENTS * 230


@pytest.mark.parametrize(("measured", "missing"), [(True, 4), (False, 1)])
def test_a_log_that_is_deleted_while_it_is_awaited_leaves_a_gap(tmp_path, measured, missing):
    first, second = LogId("w", 0, 1, 1), LogId("w", 0 if measured else 1, 2, 2)
    for log in (first, second):
        (tmp_path / log.segment(0)).write_text("abc\n")
    chunks = read_chunks(tmp_path, list_logs(tmp_path), LogQuery())
    assert next(chunks).data == b"abc\n"
    (tmp_path / second.segment(0)).unlink()
    assert [(each.serial, each.offset, each.data) for each in chunks] == [(2, missing, b"")]

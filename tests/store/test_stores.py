"""What every `Store` promises. A new back end adds its name here, and a fixture in `conftest`."""

import os
import random
import threading

import pytest

from appmaster.errors import StateLostError
from appmaster.store import FencedError


@pytest.fixture(
    params=[
        "sqlite",
        "zookeeper",
        "folder",
        "memory",
        pytest.param("kubernetes", marks=pytest.mark.kubernetes),
    ]
)
def kind(request):
    return request.param


def test_the_next_master_gets_every_commit(master, place):
    large = random.Random(1).randbytes(4_500_017)
    many = {f"instance/{index}": b"%d" % index for index in range(10_000)}
    master.commit({"large": large, "empty": b"", "gone": b"x"})
    master.commit(many)
    master.commit({"gone": None, "first": b"2", "never there": None})
    assert place().take_over() == (2, {"first": b"2", "large": large, "empty": b"", **many})


@pytest.mark.parametrize("size", [1, 2_700_000])
def test_a_replaced_master_changes_nothing(master, place, size):
    successor = place()
    successor.take_over()
    for _ in range(2):
        with pytest.raises(FencedError):
            master.commit({"stale": os.urandom(size)})
    successor.commit({"new": b"1"})
    assert place().read() == {"first": b"1", "new": b"1"}


def test_a_reader_sees_whole_commits_and_disturbs_no_master(master, place):
    reader, seen, done = place(), [], threading.Event()

    def read():
        while not (seen and done.wait(0.01)):
            seen.append(reader.read())

    thread = threading.Thread(target=read)
    thread.start()
    for turn in range(200):
        master.commit({"a": b"%d" % turn, "padding": os.urandom(20_000), "b": b"%d" % turn})
    done.set()
    thread.join()
    assert seen and all(records.get("a") == records.get("b") for records in seen)
    assert place().take_over()[0] == 2


def test_creating_it_again_replaces_the_records_and_keeps_the_epoch(master, place):
    place().create({"second": b"2"})
    assert place().take_over() == (2, {"second": b"2"})


@pytest.mark.parametrize("call", ["read", "take_over"])
def test_state_that_was_never_there_or_is_deleted_is_not_taken_for_a_first_start(place, call):
    with pytest.raises(StateLostError, match="is gone"):
        getattr(place(), call)()
    place().create({"first": b"1"})
    for _ in range(2):
        place().delete()
    with pytest.raises(StateLostError, match="is gone"):
        getattr(place(), call)()

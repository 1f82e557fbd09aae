"""The journal on each of its back ends."""

import json
import os

import pytest

from appmaster.errors import AppmasterError, OutcomeUnknownError, UnavailableError
from appmaster.store import FORMAT
from appmaster.store.journal import LONGEST_JOURNAL


@pytest.fixture(
    params=["zookeeper", "folder", "memory", pytest.param("kubernetes", marks=pytest.mark.kubernetes)]
)
def kind(request):
    return request.param


def test_the_saved_state_stays_flat(master, place):
    backend = place.backend()
    for turn in range(LONGEST_JOURNAL + 200):
        master.commit({"a": b"%d" % turn})
    assert len(backend.list_chunks()) <= LONGEST_JOURNAL
    for _ in range(30):
        master.commit({"padding": os.urandom(100_000)})
    assert sum(map(len, backend.read_chunks(backend.list_chunks()))) < 400_000


@pytest.mark.parametrize("applied", [False, True])
def test_a_commit_with_an_unknown_outcome_is_whole_or_absent(master, place, applied, monkeypatch):
    backend, change = master._backend, {"a": os.urandom(1_800_000), "b": b"1"}

    def lose_the_reply(*arguments, swap=backend.swap_head):
        monkeypatch.undo()
        if applied:
            swap(*arguments)
        raise UnavailableError("no reply")

    monkeypatch.setattr(backend, "swap_head", lose_the_reply)
    with pytest.raises(OutcomeUnknownError):
        master.commit(change)
    assert place().read() in ({"first": b"1"}, {"first": b"1", **change})
    master.commit(change | {"b": b"2"})
    assert place().take_over() == (2, {"first": b"1", **change, "b": b"2"})


def test_a_newer_format_is_refused(place):
    place.backend().swap_head(None, json.dumps({"format": FORMAT + 1}).encode(), {})
    with pytest.raises(AppmasterError, match="upgrade it"):
        place().take_over()

"""The journal in a shared folder, with racing masters and with the out-of-date views of a network client."""

import multiprocessing
import os
from contextlib import closing, suppress

import pytest

from appmaster.errors import StateLostError, UnavailableError
from appmaster.store import FencedError
from appmaster.store.folder import FolderBackend
from appmaster.store.journal import Journal


@pytest.fixture
def kind():
    return "folder"


def freeze_view(store):
    """From now on its host lists the folder as it is now, as a client does that trusts its cache."""
    names = store._backend._names()
    store._backend._names = lambda: names
    return store


def count_up(folder, turns, acknowledged):
    """Take over again and again. Each commit adds one to the count that the master has seen."""
    for _ in range(turns):
        with closing(Journal(FolderBackend(folder))) as store, suppress(FencedError, UnavailableError):
            epoch, records = store.take_over()
            for count in range(int(records["count"]) + 1, int(records["count"]) + 6):
                store.commit({"count": b"%d" % count, f"by/{count}": b"%d" % epoch})
                acknowledged.put((count, epoch))
    acknowledged.put(None)


def test_racing_masters_lose_and_double_no_acknowledged_commit(place):
    place().create({"count": b"0"})
    context = multiprocessing.get_context("fork")
    acknowledged = context.SimpleQueue()
    masters = [
        context.Process(target=count_up, args=(place.backend()._folder, 60, acknowledged)) for _ in "abc"
    ]
    for master in masters:
        master.start()
    commits = [commit for _ in masters for commit in iter(acknowledged.get, None)]
    for master in masters:
        master.join()

    records = place().read()
    assert commits and all(records[f"by/{count}"] == b"%d" % epoch for count, epoch in commits)
    assert len(dict(commits)) == len(commits)


@pytest.mark.parametrize("commits", [0, 3])
def test_a_master_that_does_not_see_its_successor_is_still_fenced(master, place, commits):
    freeze_view(master)
    successor = place()
    successor.take_over()
    for _ in range(commits):
        successor.commit({"padding": os.urandom(200_000)})  # snapshots, which delete the old master's chunks
    with pytest.raises(UnavailableError):
        master.commit({"stale": b"1"})
    successor.commit({"new": b"1", "padding": None})
    assert place().read() == {"first": b"1", "new": b"1"}


def test_no_master_starts_from_an_old_view(master, place):
    master.commit({"early": b"1"})
    late = freeze_view(place())
    master.commit({"missed": b"1"})
    with pytest.raises(UnavailableError):
        late.take_over()
    del late._backend._names
    assert late.take_over() == (2, {"first": b"1", "early": b"1", "missed": b"1"})


def test_a_host_that_sees_no_folder_yet_does_not_replace_it(place):
    blind = freeze_view(place())
    place().create({"first": b"1"})
    with pytest.raises(UnavailableError):
        blind.create({"other": b"1"})
    assert place().read() == {"first": b"1"}


def test_a_commit_that_is_delayed_past_a_takeover_changes_nothing(master, place, monkeypatch):
    def take_over_first(*paths):
        monkeypatch.undo()
        assert place().take_over() == (2, {"first": b"1"})
        os.rename(*paths)

    monkeypatch.setattr(os, "rename", take_over_first)
    with pytest.raises(FencedError):
        master.commit({"late": b"1"})
    assert place().read() == {"first": b"1"}


def test_a_rename_that_succeeds_and_reports_failure_is_committed_once(master, place, monkeypatch):
    """NFS repeats a request whose answer was lost, and the second one finds no file."""

    def twice(*paths):
        monkeypatch.undo()
        os.rename(*paths)
        os.rename(*paths)

    monkeypatch.setattr(os, "rename", twice)
    master.commit({"once": b"1"})
    assert place().take_over() == (2, {"first": b"1", "once": b"1"})


@pytest.mark.parametrize("content", [b"", bytes(4), bytes(20)])
def test_a_damaged_file_is_named(master, place, content):
    backend = place.backend()
    (chunk,) = backend.list_chunks()
    (backend._folder / chunk).write_bytes(content)
    with pytest.raises(StateLostError, match=f"{chunk} is damaged"):
        place().read()


def test_a_head_may_be_longer_than_a_file_name(place):
    backend, version = place.backend(), None
    for head in (b"short", bytes(5000), b"x" * 151, b"x" * 150):
        version = backend.swap_head(version, head, {})
        assert place.backend().read_head() == (head, version)
    assert os.listdir(backend._folder) == [version]

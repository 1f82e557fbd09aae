"""What is particular to the back end in ZooKeeper."""

import os

import pytest
from kazoo.client import KazooClient
from kazoo.exceptions import ConnectionLoss, NoAuthError

from appmaster.discovery import session
from appmaster.errors import StateLostError, UnavailableError
from appmaster.store import zookeeper


@pytest.fixture
def kind():
    return "zookeeper"


@pytest.fixture
def outsider(server):
    client = KazooClient(server.address)
    client.start()
    yield client
    client.stop()
    client.close()


def test_a_small_commit_is_one_request(master):
    master.commit({"warm": b""})
    connection = master._backend._client._connection
    before = connection._xid
    master.commit({"a": b"1", "b": b"2", "first": None})
    assert connection._xid == before + 1


@pytest.mark.parametrize("applied", [False, True])
@pytest.mark.parametrize("failing", [1, 2, 3])
def test_a_commit_of_several_requests_is_whole_or_absent(master, place, applied, failing, monkeypatch):
    calls, change = [], {"a": os.urandom(1_800_000), "b": b"1"}

    def lose_one_reply(transaction, run=zookeeper._run):
        calls.append(transaction)
        if len(calls) != failing:
            return run(transaction)
        if applied:
            run(transaction)
        raise ConnectionLoss

    monkeypatch.setattr(zookeeper, "_run", lose_one_reply)
    with pytest.raises(UnavailableError):
        master.commit(change)
    assert place().read() in ({"first": b"1"}, {"first": b"1", **change})
    master.commit(change | {"b": b"2"})
    assert place().take_over() == (2, {"first": b"1", **change, "b": b"2"})


def test_others_can_neither_read_nor_change_it(master, place, outsider, node):
    for attempt in (outsider.get, outsider.get_children, lambda path: outsider.set(path, b"")):
        for path in (node, f"{node}/{place.backend().list_chunks()[0]}"):
            with pytest.raises(NoAuthError):
                attempt(path)


def test_deleting_it_leaves_no_node(master, place, outsider, node):
    place().delete()
    assert not outsider.exists(node)


def test_a_silent_server_is_an_outage_that_passes(master, place, server, monkeypatch):
    server.pause()
    try:
        with monkeypatch.context() as patch, pytest.raises(UnavailableError, match=server.address):
            patch.setattr(session, "TIMEOUT", 0.3)
            master.commit({"a": b"1"})
    finally:
        server.resume()
    master.commit({"a": b"2"})
    assert place().read() == {"first": b"1", "a": b"2"}


def test_an_idle_master_refills_a_server_that_came_back_empty(master, place, server):
    master.commit({"a": b"1"})
    server.wipe()

    def is_back():
        try:
            return place().read()
        except StateLostError:
            return False

    server.wait_until(is_back, "get the state back", timeout=60)
    assert place().take_over() == (2, {"first": b"1", "a": b"1"})

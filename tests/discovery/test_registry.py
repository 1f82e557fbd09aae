"""The registry and the watch, against a real ZooKeeper."""

import asyncio
import json
from contextlib import suppress

import pytest
from kazoo.exceptions import NoAuthError, NotEmptyError
from kazoo.security import make_acl

from appmaster.discovery import session
from appmaster.discovery.access import Access
from appmaster.discovery.registry import Registry, claim
from appmaster.discovery.watch import ServiceWatch
from appmaster.errors import AppmasterError, RefusedError, UsageError
from appmaster.spec.model import Discovery
from tests.discovery.reading import published, stranger
from tests.support import wait_until
from tests.support.relay import Relay


@pytest.fixture
def registry(zookeeper):
    """It has published port 80 of `web.http`."""
    registry = Registry(Access(zookeeper.address, "one"), "/app", "127.0.0.1")
    registry.publish("a", {"web.http": 80}).result(60)
    yield registry
    registry.close(10)


@pytest.fixture
def watch(zookeeper):
    watch = ServiceWatch(Discovery(zookeeper.address, "/app"), lambda: None)
    yield watch
    watch.close(10)


def test_everyone_reads_an_endpoint_and_nobody_else_changes_one(zookeeper, registry):
    folder = "/app/services/web.http"
    with stranger(zookeeper) as client:
        node = json.loads(client.get(f"{folder}/a")[0])
        assert (node["name"], node["id"], node["host"], node["port"]) == ("web.http", "a", "127.0.0.1", 80)
        for change in (
            lambda: client.set(f"{folder}/a", b"{}"),
            lambda: client.delete(f"{folder}/a"),
            lambda: client.create(f"{folder}/b"),
            lambda: client.create("/app/services/db.sql"),
            lambda: client.set_acls(folder, [make_acl("world", "anyone", all=True)]),
        ):
            with pytest.raises(NoAuthError):
                change()
        with pytest.raises(NotEmptyError):
            client.delete(folder)


def test_the_watch_names_the_services_that_have_endpoints(zookeeper, watch, registry):
    wait_until(lambda: watch.services == ["web.http"])
    registry.publish("a", {"web.http": 81, "web.admin": 82}).result(60)
    assert list(published(zookeeper, "web.http")) == [81]
    wait_until(lambda: watch.services == ["web.admin", "web.http"])
    registry.publish("a", {}).result(60)
    assert published(zookeeper, "web.http") == {}
    wait_until(lambda: watch.services == [])


def test_a_path_is_taken_over_only_once_its_endpoints_are_gone(zookeeper, registry):
    later = Access(zookeeper.address, "two")
    with pytest.raises(RefusedError, match="another application has live endpoints under /app"):
        claim(later, "/app", timeout=0)
    assert list(published(zookeeper, "web.http")) == [80]
    registry.close(10)
    claim(later, "/app", timeout=0)
    successor = Registry(later, "/app", "127.0.0.1")
    successor.publish("b", {"web.http": 90}).result(60)
    assert list(published(zookeeper, "web.http")) == [90]
    successor.close(10)


def test_a_path_that_is_closed_to_us_is_named(zookeeper):
    with stranger(zookeeper) as client:
        client.create("/closed", acl=[make_acl("world", "anyone", read=True)])
    with pytest.raises(RefusedError, match="does not let us write /closed/app"):
        claim(Access(zookeeper.address, "one"), "/closed/app")


@pytest.mark.filterwarnings("ignore:No chroot path")  # pytest undoes the product's filter
def test_a_missing_root_is_named(zookeeper):
    with pytest.raises(AppmasterError, match="has no node /nowhere"):
        claim(Access(f"{zookeeper.address}/nowhere", "one"), "/app")


def test_an_address_that_is_none_is_named():
    with pytest.raises(UsageError, match=":port' is not a ZooKeeper address"):
        claim(Access("127.0.0.1:port"), "/app")


def test_a_folder_that_was_deleted_while_empty_is_made_again(zookeeper, registry):
    registry.publish("a", {}).result(60)
    with stranger(zookeeper) as client:
        client.delete("/app", recursive=True)
    registry.publish("b", {"web.http": 81})
    wait_until(lambda: list(published(zookeeper, "web.http")) == [81])


def test_changes_during_an_outage_apply_afterwards(zookeeper, watch, registry):
    wait_until(lambda: watch.services)
    zookeeper.kill()
    wait_until(lambda: registry.problem and watch.problem)
    assert f"ZooKeeper at {zookeeper.address} cannot be reached" in watch.problem
    assert registry.publish("a", {}).done()
    registry.publish("b", {"db.sql": 5432})
    zookeeper.start()
    wait_until(lambda: watch.services == ["db.sql"] and not watch.problem and not registry.problem)


def test_endpoints_return_to_a_zookeeper_that_has_lost_its_data(zookeeper, watch, registry, monkeypatch):
    for port in range(81, 120):  # far ahead of anything that the empty server will have seen
        registry.publish("a", {"web.http": port}).result(60)
    monkeypatch.setattr(session, "TIMEOUT", 2.0)
    zookeeper.wipe()
    registry.publish("b", {"db.sql": 5432})
    wait_until(lambda: watch.services == ["db.sql", "web.http"] and not watch.problem)
    monkeypatch.undo()
    assert list(published(zookeeper, "web.http")) == [119]


def test_a_new_session_takes_over_from_one_that_has_yet_to_expire(zookeeper, request, monkeypatch):
    # A starting ZooKeeper may leave a connection unanswered for as long as an ordinary session lasts.
    monkeypatch.setattr(session, "SESSION_TIMEOUT", 300.0)
    registry = request.getfixturevalue("registry")
    monkeypatch.undo()
    before = published(zookeeper, "web.http")[80]
    monkeypatch.setattr(session, "TIMEOUT", 1.0)
    zookeeper.kill()
    wait_until(lambda: registry._client is None, "the registry to give its session up")
    monkeypatch.undo()
    zookeeper.start()
    wait_until(lambda: published(zookeeper, "web.http")[80] != before)


async def test_endpoints_return_after_a_silence_longer_than_the_session(zookeeper, monkeypatch):
    monkeypatch.setattr(session, "SESSION_TIMEOUT", 1.0)

    def ports():
        with suppress(*session.TROUBLE):  # this reader has the short session too
            return list(published(zookeeper, "web.http"))

    # Pausing the server would not do: when it wakes, the client may be back before the session is expired.
    async with Relay(zookeeper.endpoint) as relay:
        registry = Registry(Access(relay.address, "one"), "/app", "127.0.0.1")
        registry.publish("a", {"web.http": 80})
        await asyncio.to_thread(wait_until, lambda: ports() == [80])
        relay.cut = True
        await asyncio.to_thread(wait_until, lambda: ports() == [] and registry.problem)
        relay.cut = False
        await asyncio.to_thread(wait_until, lambda: ports() == [80] and not registry.problem)
        await asyncio.to_thread(registry.close, 10)

"""Kerberos, delegation tokens and failover, on the secured cluster."""

import asyncio
import sys
import time

import pytest
from kazoo.client import KazooClient
from kazoo.exceptions import KazooException

from appmaster.errors import RefusedError, UnavailableError
from appmaster.hadoop import hdfs, site
from appmaster.hadoop.config import Configuration
from appmaster.hadoop.connection import is_silent
from appmaster.hadoop.credentials import Credentials
from appmaster.hadoop.delegation import Issuer, max_date, yarn_renewer
from appmaster.hadoop.errors import AuthenticationError, ConfigurationError, RemoteError
from appmaster.hadoop.hdfs import HdfsFolder
from appmaster.hadoop.identity import User, log_in
from appmaster.hadoop.launch import launch_context
from appmaster.hadoop.resource_manager import ResourceManager
from tests.cluster.cache import free_port
from tests.cluster.kerberos import OTHER_USER, REALM, USER
from tests.hadoop.support import changed, container_logs, outlast, scratch_folder, secure_master

pytestmark = pytest.mark.hadoop
PRINCIPAL = "yarn.resourcemanager.principal"


async def count_nodes(config, identity):
    with ResourceManager(config, identity) as client:
        return len(await client.nodes())


async def test_the_ticket_cache_logs_us_in(secure_config):
    user = log_in(secure_config)
    assert (user.name, user.principal) == (USER, f"{USER}@{REALM}")
    assert await count_nodes(secure_config, user) == 2


async def test_a_keytab_needs_no_ticket_cache_and_writes_none(
    secure_cluster, secure_config, tmp_path, monkeypatch
):
    with scratch_folder(secure_config) as private:
        private.write("file", [b"secret"])
        with monkeypatch.context() as patch:
            patch.setenv("KRB5CCNAME", f"FILE:{tmp_path}/tickets")
            user = log_in(secure_config, OTHER_USER, str(secure_cluster.kdc.keytab(OTHER_USER)))
            assert await count_nodes(secure_config, user) == 2
            with pytest.raises(RefusedError, match=f"Permission denied: user={OTHER_USER}"):
                HdfsFolder(secure_config, user, private.url()).stat("file")
    assert list(tmp_path.iterdir()) == []


def test_a_bad_keytab_is_named(secure_cluster, secure_config, tmp_path):
    with pytest.raises(AuthenticationError, match=f"keytab {tmp_path}/gone is missing"):
        log_in(secure_config, USER, f"{tmp_path}/gone")
    with pytest.raises(AuthenticationError, match=f"Cannot log in as {USER} with the keytab .*klist -k"):
        log_in(secure_config, USER, str(secure_cluster.kdc.keytab(OTHER_USER)))


async def test_a_missing_or_expired_ticket_says_to_run_kinit(
    secure_cluster, secure_config, tmp_path, monkeypatch
):
    cache = tmp_path / "tickets"
    monkeypatch.setenv("KRB5CCNAME", f"FILE:{cache}")
    with pytest.raises(AuthenticationError, match=r"No Kerberos credentials.*Run `kinit`"):
        log_in(secure_config)

    secure_cluster.kdc.log_in(USER, cache)
    user = log_in(secure_config)
    secure_cluster.kdc.log_in(USER, cache, lifetime="2s")
    await asyncio.sleep(3)
    with pytest.raises(AuthenticationError, match=r"expired.*Run `kinit`"):
        await count_nodes(secure_config, user)
    with pytest.raises(AuthenticationError, match=r"expired.*Run `kinit`"):
        HdfsFolder(secure_config, user, "/").stat()

    secure_cluster.kdc.log_in(USER, cache)
    assert await count_nodes(secure_config, user) == 2


def test_a_kdc_that_is_down_is_not_blamed_on_the_keytab(secure_cluster, secure_config, tmp_path, monkeypatch):
    kdc = secure_cluster.kdc
    (tmp_path / "krb5.conf").write_text(
        kdc.settings.read_text().replace(kdc.address, f"127.0.0.1:{free_port()}")
    )
    monkeypatch.setenv("KRB5_CONFIG", str(tmp_path / "krb5.conf"))
    with pytest.raises(UnavailableError, match="Cannot contact any KDC"):
        log_in(secure_config, USER, str(kdc.keytab(USER)))


async def test_the_servers_principal_must_be_the_configured_one(secure_config):
    user = log_in(secure_config)
    other = changed(secure_config, {PRINCIPAL: f"rm/_HOST@{REALM}"})
    with pytest.raises(
        AuthenticationError, match=f"it is yarn/localhost@{REALM}, but .* means rm/localhost@"
    ):
        await count_nodes(other, user)
    assert await count_nodes(changed(other, {f"{PRINCIPAL}.pattern": "yarn/*"}), user) == 2


async def test_a_configuration_that_is_less_secure_than_the_cluster_is_named(secure_config):
    with pytest.raises(ConfigurationError, match="takes TOKEN or KERBEROS authentication, not SIMPLE"):
        await count_nodes(secure_config, User(USER))
    with pytest.raises(ConfigurationError, match=r"is integrity in .* offers privacy"):
        await count_nodes(
            changed(secure_config, {"hadoop.rpc.protection": "integrity"}), log_in(secure_config)
        )


@pytest.mark.parametrize("service", ["hdfs", "yarn"])
async def test_a_token_is_issued_renewed_and_cancelled(secure_cluster, secure_config, service):
    user = log_in(secure_config)
    issuer = Issuer.resource_manager(secure_config, user)
    if service == "hdfs":
        issuer = Issuer.hdfs(secure_config, user, site.locate(secure_config, "/")[0])
    before = time.time() - 1
    token, *_ = (await issuer.get(renewer=user.name)).values()
    assert before < max_date(token) - secure_cluster.options.token_lifetime < time.time()
    assert time.time() < await issuer.renew(token) <= max_date(token)
    if service == "yarn":
        assert await count_nodes(secure_config, token) == 2
    await issuer.cancel(token)
    await issuer.cancel(token)
    with pytest.raises((AuthenticationError, RemoteError), match="unknown token"):
        await issuer.renew(token)


async def test_a_container_fetches_its_files_and_reads_hdfs_with_a_token(
    secure_cluster, secure_config, tmp_path
):
    user = log_in(secure_config)
    with scratch_folder(secure_config) as folder:
        folder.write("file", [b"content"])
        tokens = await Issuer.hdfs(secure_config, user, folder.authority).get(yarn_renewer(secure_config))
        script = (
            "import hdfs_native as h, sys; print(open('file').read(), h.Client().read(sys.argv[1]).read())"
        )
        context = launch_context(
            [sys.executable, "-c", script, f"{folder.path}/file"],
            {"MALLOC_ARENA_MAX": "1"},
            {"file": folder.local_resource("file", unpack=False)},
            Credentials(tokens),
        )
        async with secure_master(secure_config, tmp_path, Credentials(tokens)) as am:
            status = await am.run(context)
    assert status.exit_status == 0, status.diagnostics
    assert (
        container_logs(secure_cluster, status.container_id) / "stdout"
    ).read_text() == "content b'content'\n"


async def test_a_failover_loses_nothing(whole_secure_cluster, tmp_path):
    config, old = Configuration.load(), whole_secure_cluster.active_resource_manager()
    async with secure_master(config, tmp_path, Credentials()) as am:
        await outlast(am, whole_secure_cluster, old.kill)
        assert old.process is None
        assert (await am.client.report(am.id)).user == USER


async def test_hdfs_and_its_tokens_follow_a_failover(whole_secure_cluster):
    config = Configuration.load()
    user = log_in(config)
    with scratch_folder(config) as folder:
        issuer = Issuer.hdfs(config, user, folder.authority)
        [token] = (await issuer.get(user.name)).values()
        folder.write("file", [b"content"])
        whole_secure_cluster.fail_over_hdfs()
        assert list(folder.read("file")) == [b"content"]
        assert await issuer.renew(token) > time.time()


def test_a_pause_of_the_active_name_node_is_waited_out(whole_secure_cluster, monkeypatch):
    config, active = Configuration.load(), whole_secure_cluster.active_name_node()

    def resume_once_missed(address, seconds):
        if silent := is_silent(address, seconds):
            active.resume()
        return silent

    monkeypatch.setattr(hdfs, "is_silent", resume_once_missed)
    active.pause()
    assert hdfs.HdfsFolder(config, log_in(config), "/tmp").stat().isdir


def test_the_secured_zookeeper_demands_sasl(secure_cluster):
    client = KazooClient(secure_cluster.zookeeper.address)
    client.start(60)
    try:
        with pytest.raises(KazooException):
            client.get_children("/")
    finally:
        client.stop()
        client.close()

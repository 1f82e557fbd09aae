"""Kerberos and high availability. The first application lives on while its tokens run out."""

import base64
import json
import sys
import time
from pathlib import Path

import psutil
import pytest

from appmaster.hadoop.credentials import HDFS_TOKEN, Credentials
from appmaster.hadoop.delegation import max_date
from tests.cluster.kerberos import REALM, USER
from tests.support import wait_until
from tests.support.needs import lacking
from tests.yarn.support import SLEEP, exposed_texts, home_on, pids, processes_of, report

pytestmark = [pytest.mark.hadoop, pytest.mark.timeout(900)]

READ_HDFS = [
    sys.executable,
    "-c",
    "import hdfs_native; print(hdfs_native.Client().read('/tmp/ready').read())",
]


def runnables(home, word):
    (home.folder / "word").write_text(word)
    return {
        "pool": {
            "command": SLEEP,
            "instances": 1,
            "ports": ["rpc"],
            "commands": {"read": {"run": READ_HDFS}},
        },
        "model": {
            "kind": "job",
            "final": False,
            "instances": 0,
            "command": "echo made > model",
            "outputs": ["model"],
            "restart": "never",
        },
        "late": {
            "command": SLEEP,
            "instances": 0,
            "files": ["word"],
            "commands": {"read": {"run": READ_HDFS}},
        },
    }


@pytest.fixture(scope="module")
def cluster(module_whole_secure_cluster):
    return module_whole_secure_cluster


@pytest.fixture(scope="module")
def home(cluster, tmp_path_factory):
    """Of a user with a keytab and no ticket."""
    with home_on(cluster, tmp_path_factory.mktemp("secure")) as home:
        home.variables["KRB5CCNAME"] = f"FILE:{home.folder}/no-tickets"
        yield home


@pytest.fixture(scope="module")
def app(cluster, home):
    settings = {"principal": f"{USER}@{REALM}", "keytab": str(cluster.kdc.keytab(USER))}
    return home.start(runnables(home, str(home.folder)), name="lasting", yarn=settings)


@pytest.fixture(scope="module")
def first_tokens_end(home, app):
    pool = container_of(home.instances(app, "pool")[0]["pid"])
    return max_date(credentials_in(pool).token(HDFS_TOKEN))


def container_of(pid):
    environment = dict(
        line.partition("=")[::2] for line in Path(f"/proc/{pid}/environ").read_text().split("\0")
    )
    return Path(environment["HADOOP_TOKEN_FILE_LOCATION"]).parent


def credentials_in(container):
    return Credentials.decode((container / "container_tokens").read_bytes())


def test_the_keytab_reaches_only_the_master_and_no_secret_shows(cluster, home, app, first_tokens_end):
    status = home.json("status", app)
    master, worker = container_of(status["master"]["pid"]), container_of(pids(home, app, "pool")[0])
    keytab = cluster.kdc.keytab(USER).read_bytes()
    assert (master / "private/keytab").read_bytes() == keytab
    for path in [*(worker / "private").iterdir(), worker / "container_tokens"]:
        content = path.read_bytes()
        assert keytab not in content and base64.b64encode(keytab) not in content and b"krbtgt" not in content

    secrets = [
        keytab,
        *(token.password for one in (master, worker) for token in credentials_in(one).tokens.values()),
    ]
    secrets += [base64.b64encode(secret) for secret in secrets]
    texts = exposed_texts(cluster, app) | {"status": json.dumps(status).encode()}
    assert [place for place, text in texts.items() if any(secret in text for secret in secrets)] == []
    assert any(not folder.stat().st_mode & 0o001 for folder in (master, master.parent))
    wait_until(lambda: home.json("report", app)["services"] == ["pool.rpc"])


def test_an_agent_has_a_hung_master_replaced(home, app):
    """As when the master's host dies. By itself, YARN would wait for ten minutes."""
    before, master = pids(home, app, "pool"), psutil.Process(home.json("status", app)["master"]["pid"])
    master.suspend()
    wait_until(lambda: not master.is_running(), "YARN to end the master", timeout=120)
    home("wait", app, "--ready", "--timeout", "120")
    assert home.json("status", app)["master"]["attempt"] == 2
    assert pids(home, app, "pool") == before
    said = Path(f"/proc/{psutil.Process(before[0]).ppid()}/fd/2").read_text()
    assert "YARN is asked for another" in said and "YARN cannot be asked" not in said


def test_a_failover_in_the_middle_of_scaling_restarts_nothing(cluster, home, app):
    master = home.json("status", app)["master"]
    before, active = pids(home, app, "pool"), cluster.active_resource_manager()
    home("scale", app, "pool=5")
    active.kill()
    home("wait", app, "pool=5", "--timeout", "120")
    instances = home.instances(app, "pool")
    assert before.items() < pids(home, app, "pool").items()
    assert [(one["attempt"], one["failures"]) for one in instances.values()] == [(1, 0)] * 5
    assert home.json("status", app)["master"] == master
    wait_until(lambda: report(cluster, app)["runningContainers"] == 6)
    home("scale", app, "pool=1", "--wait")
    cluster.heal()


def test_another_edge_node_finds_it_with_a_ticket(cluster, home, app, tmp_path):
    elsewhere = cluster.environment | {"APPMASTER_HOME": str(tmp_path), "APPMASTER_ENGINE": "yarn"}
    assert home.json("status", "lasting", env=elsewhere)["id"] == app


def test_outputs_beyond_a_quota_fail_the_attempt_with_the_cause(cluster, home, app):
    with cluster.hdfs_full(f"/user/{USER}/.appmaster/outputs-{app}"):
        home("scale", app, "model=1")
        wait_until(lambda: home.instances(app, "model")[0]["state"] == "failed", timeout=120)
    reason = home.instances(app, "model")[0]["reason"]
    assert "its outputs were not stored" in reason and "quota" in reason
    home("scale", app, "model=0")


def test_doctor_passes_every_step_and_names_kinit_without_a_ticket(cluster, home):
    logged_out = home("doctor", status=1).stdout
    assert "kinit" in logged_out and "queue" not in logged_out
    passed = home("doctor", env=cluster.environment).stdout
    assert "with SASL" in passed and "both reached the master" in passed


def test_containers_old_and_new_read_hdfs_after_the_first_tokens_have_expired(
    cluster, home, app, first_tokens_end
):
    if cluster.options.token_lifetime > 600:
        lacking("a cluster with --token-lifetime 600 or less")
    wait_until(lambda: time.time() > first_tokens_end + 1, timeout=600)
    home("scale", app, "late=1", "--wait")
    assert home("fetch", app, "late.0", "word").stdout == str(home.folder)
    assert home("send", app, "all", "read").stdout.count("b'ready'") == 2
    home("scale", app, "model=1")
    wait_until(lambda: home.instances(app, "model")[0]["state"] == "succeeded", timeout=120)
    assert home("fetch", app, "model.0", "model").stdout == "made\n"
    home("stop", app)
    assert processes_of(cluster, app) == []

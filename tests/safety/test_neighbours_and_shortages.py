"""Healthy work outlasts a bad neighbour and a passing shortage."""

import os
import resource
import socket
import subprocess
import sys
import urllib.request
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import grpc
import psutil
import pytest

from appmaster.v1 import appmaster_pb2 as pb
from tests.safety.support import QUICK, SLEEPER, agent_of, folder_of, job, output, runnable, status
from tests.support import wait_until
from tests.support.home import COMMAND

# One process holds the ports of all instances, takes connections on them, and never answers.
DEAF = """
import socket, sys, time
held = [socket.create_server(("127.0.0.1", int(port))) for port in sys.argv[1:]]
print(flush=True)
time.sleep(600)
"""


def python(code):
    return [sys.executable, "-S", "-c", code]


def test_gangs_that_each_fit_all_get_their_turn(home):
    runnables = {
        "one": job("sleep 0.3", resources={"cpus": 1}),
        "wide": job("true", gang=True, instances=2, resources={"cpus": 2}),
        "narrow": job("true", gang=True, instances=3, resources={"cpus": 1}),
    }
    home("run", home.spec(runnables), "--capacity", "cpus=4", "--timeout", "100")


def test_a_full_limit_of_processes_fails_nothing(home):
    (home.folder / "file").touch()
    probed = {"files": ["file"], "ready": {"command": ["true"], "interval": "50ms"}}
    spec = home.spec({"web": SLEEPER | probed | {"instances": 2, "restart": {"limit": 1}}})
    # The limit does not bind root, so that takes another user id and keeps only its access to files.
    keep = ["--securebits=+no_setuid_fixup", "--inh-caps=+dac_override", "--ambient-caps=+dac_override"]
    user = [] if os.getuid() else ["setpriv", "--reuid=64123", *keep]
    subprocess.run([*user, *COMMAND, "start", spec, "--wait"], env=home.environ, check=True)
    agent, before = agent_of(home, "web"), home.instances("app", "web")
    soft, _ = resource.getrlimit(resource.RLIMIT_NPROC)

    def limit(count):
        subprocess.run([*user, "prlimit", f"--pid={agent.pid}", f"--nproc={count}:"], check=True)

    limit(1)
    psutil.Process(before[0]["pid"]).kill()
    home("scale", "app", "web=12")
    wait_until(lambda: home.instances("app", "web")[0]["attempt"] > 4)
    assert "the limit of processes (`ulimit -u`) is reached" in runnable(home, "web")["reason"]
    limit("unlimited" if soft < 0 else soft)
    home("wait", "app", "web=12")
    assert agent_of(home, "web") == agent
    assert home.instances("app", "web")[1]["pid"] == before[1]["pid"]


def test_probes_that_hang_do_not_hold_up_a_neighbours(home):
    http = {"ports": ["http"], "ready": {"http": {"port": "http"}, "probe_timeout": "5m", "timeout": "10m"}}
    web = http | {
        "command": f"{sys.executable} -m http.server -b ${{self.host}} ${{self.port.http}}",
        "instances": 0,
    }
    stuck = SLEEPER | {"ready": {"command": "sleep 600", "probe_timeout": "5m"}, "instances": 60}
    checked = SLEEPER | {"ready": {"command": "true"}, "instances": 0}
    home.start(
        {"deaf": SLEEPER | http | {"instances": 300}, "stuck": stuck, "web": web, "checked": checked},
        wait=False,
    )
    wait_until(lambda: runnable(home, "deaf")["states"]["running"] == 300)
    ports = [str(each["ports"]["http"]) for each in home.instances("app", "deaf").values()]
    agent = agent_of(home, "deaf")
    with subprocess.Popen([*python(DEAF), *ports], stdout=subprocess.PIPE) as deaf:
        try:
            wait_until(lambda: len(agent.net_connections("tcp")) >= 300)
            home("scale", "app", "web=1", "checked=1", "--wait", "--timeout", "60")
        finally:
            deaf.kill()


def test_a_probe_has_the_same_time_before_and_after_readiness(home):
    runs = home.folder / "runs"
    slow = {"command": f"sleep 3.2; echo >> {runs}", "interval": "10ms", "failures": 1}
    home.start({"slow": SLEEPER | {"ready": slow}})
    wait_until(lambda: runs.read_text() == "\n\n")
    assert home.instances("app", "slow")[0]["attempt"] == 1
    hasty = job("sleep 600", ready=slow | {"probe_timeout": "100ms", "timeout": "1s"}, restart="never")
    assert "no result within 0.1 s" in home("run", home.spec({"j": hasty}, "hasty"), status=1).stderr


def test_the_memory_limit_holds_beside_a_thousand_instances(home):
    limit = {"resources": {"memory": "64MiB"}}
    greedy = python("import time; time.sleep(1); held = b'x' * (400 << 20); time.sleep(20)")
    runnables = {
        "idle": {"command": ["sleep", "600"], "instances": 1000, "resources": {"memory": "8MiB"}},
        "greedy": job(greedy, instances=4, after=["idle"], restart="never", **limit),
    }
    home.start(runnables, "--capacity", "memory=16GiB", wait=False)
    home("wait", "app", status=1)
    assert [
        "over its memory limit" in each["reason"] for each in home.instances("app", "greedy").values()
    ] == [True] * 4


def test_a_file_that_is_only_mapped_does_not_count(home, request):
    big = Path(request.config.rootpath, ".cache", f"mapped-{os.getpid()}")  # /tmp may be held in memory
    big.parent.mkdir(exist_ok=True)
    request.addfinalizer(big.unlink)
    with big.open("wb") as file:
        file.truncate(300 << 20)
    code = f"""
import mmap, os, time
mapped = mmap.mmap(os.open({str(big)!r}, os.O_RDONLY), 0, prot=mmap.PROT_READ)
child = os.fork()
total = sum(mapped[::4096])
time.sleep(1.5)
child and (os.wait(), print(total))
"""
    assert output(home, {"j": job(python(code), resources={"memory": "128MiB"}, restart="never")}) == ["0"]


def test_a_finished_index_keeps_only_what_it_made_or_changed(home):
    (home.folder / "lib").mkdir()
    (home.folder / "lib/model").write_bytes(bytes(1 << 20))
    (home.folder / "notes").write_text("shipped\n")
    script = "wc -c < lib/model > out; echo more >> notes; test ${self.attempt} = 2"
    home("run", home.spec({"j": job(script, instances=3, files=["lib", "notes"])}))
    for each in home.instances("app", "j").values():
        left = {path.name: path.read_text() for path in Path(each["workdir"]).iterdir()}
        assert left == {"out": "1048576\n", "notes": "shipped\nmore\nmore\n"}
    assert len(home("fetch", "app", "j.2", "lib/model").stdout) == 1 << 20


def test_updates_and_dry_runs_leave_no_pile_of_bundles(home):
    def version(number):
        (home.folder / "main.sh").write_text(f"exec sleep 60{number}")
        return home.spec({"web": {"command": "sh main.sh", "files": ["main.sh"], "rollout": QUICK}})

    home("start", version(0), "--wait")
    for number in (1, 2):
        assert home.json("update", "app", version(number), "--dry-run")["steps"]
    assert len(list(folder_of(home).glob("bundles/*"))) == 1
    for number in (1, 2, 3):
        home("update", "app", version(number), "--wait")
    kept = sorted(path.read_text() for path in folder_of(home).glob("bundles/*/main.sh"))
    assert kept == ["exec sleep 602", "exec sleep 603"]


def test_slow_clients_do_not_block_the_metrics(home):
    home.start({"web": SLEEPER})
    url = status(home)["metrics_url"]
    with ExitStack() as stack:
        for _ in range(450):
            slow = stack.enter_context(socket.create_connection(("127.0.0.1", urlsplit(url).port), 10))
            slow.sendall(b"GET /metrics HTTP/1.1\r\nX-Slow: ")
        with urllib.request.urlopen(url, timeout=10) as answer:
            assert b"appmaster_instances" in answer.read()


def test_a_huge_request_is_refused_before_the_master_holds_it(home):
    home.start({"web": SLEEPER})
    master = status(home)["master"]
    with grpc.insecure_channel(master["address"]) as channel, pytest.raises(grpc.RpcError) as refusal:
        request = pb.SendRequest(target="web", command="x", payload=bytes(200 << 20))
        channel.unary_unary("/appmaster.v1.AppMaster/Send")(request.SerializeToString())
    assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    (peak,) = (
        line for line in Path(f"/proc/{master['pid']}/status").read_text().splitlines() if "VmHWM" in line
    )
    assert int(peak.split()[1]) < 150 << 10


@pytest.mark.parametrize(
    "failing",
    [
        "tasks.background(work())",
        "asyncio.get_running_loop().call_soon(tasks.start_threads, 0)",
        "threading.Thread(target=lambda: 1 / 0).start()",
    ],
)
def test_a_failure_in_the_background_ends_the_process(failing):
    program = f"""
import asyncio, threading
from appmaster.host import tasks
async def work():
    1 / 0
async def main():
    tasks.prepare_process(threads=1)
    {failing}
    await asyncio.sleep(60)
asyncio.run(main())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (1, True)

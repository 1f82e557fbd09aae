import json
import os
import socket
import urllib.error
import urllib.request
from contextlib import closing

import pytest
import websocket

from tests.cluster.hadoop_hosts import EDGE, NODES
from tests.examples.running import example
from tests.support.home import SCRIPTS, Home

TOKEN = "only-for-this-test"


def start_kernel(address, token):
    request = urllib.request.Request(f"http://{address}/api/kernels?token={token}", b"{}")
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as answer:
        return json.load(answer)["id"]


def run_cell(address, code):
    """What it prints in a new kernel, over the WebSocket that a browser would use."""
    url = f"ws://{address}/api/kernels/{start_kernel(address, TOKEN)}/channels?token={TOKEN}"
    header = {"msg_id": "cell", "msg_type": "execute_request", "session": "test", "version": "5.3"}
    request = {"channel": "shell", "header": header, "parent_header": {}, "metadata": {}}
    with closing(websocket.create_connection(url, timeout=150, http_no_proxy=["127.0.0.1"])) as channel:
        channel.send(json.dumps(request | {"content": {"code": code, "silent": False}}))
        printed = ""
        while True:
            message = json.loads(channel.recv())
            content = message["content"] if message["parent_header"].get("msg_id") == "cell" else {}
            assert "traceback" not in content, "\n".join(content["traceback"])
            if content.get("name") == "stdout":
                printed += content["text"]
            if content.get("execution_state") == "idle":
                return printed


@pytest.mark.hadoop
@pytest.mark.timeout(400)
def test_a_kernel_on_an_unreachable_node_runs_a_cell_and_scales_its_workers(hosts_cluster, tmp_path):
    lab = hosts_cluster.lab
    with closing(Home(tmp_path, "yarn", hosts_cluster.on_edge)) as home:
        # The nodes have this virtualenv, so it need not be shipped.
        home.variables |= {"JUPYTER_TOKEN": TOKEN, "PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
        spec = example("jupyter", f"env.PATH={SCRIPTS}{os.pathsep}$PATH")
        home("start", *spec, "--engine=yarn", "--set=runnables.notebook.instances=0", "--wait")
        others = sorted(NODES.keys() - {home.json("status", "jupyter")["master"]["host"]})
        away = f"--set=runnables.notebook.placement={{hosts: [{others[0]}], strict: true}}"
        home(
            "update",
            "jupyter",
            *spec,
            away,
            "--set=runnables.notebook.rollout.trial=0",
            "--drop-overrides",
            "--wait",
        )

        lab[EDGE].cut_off(*(lab[name] for name in others))
        address = home.spawn("forward", "jupyter", "notebook.http").stdout.readline().strip()
        notebook = home.instances("jupyter", "notebook")[0]
        with lab[EDGE].network():
            with pytest.raises(TimeoutError):
                socket.create_connection((lab[notebook["host"]].address, notebook["ports"]["http"]), 0.5)
            with pytest.raises(urllib.error.HTTPError, match="403"):
                start_kernel(address, "wrong")
            assert run_cell(address, "%run first_cell.py") == "2 workers say 328350\n"
        assert [each["state"] for each in home.instances("jupyter", "worker").values()] == ["ready"] * 2
        assert home("exec", "jupyter", "notebook.0", "uname", "-n").stdout == f"{others[0]}\n"
        lab[EDGE].mend()

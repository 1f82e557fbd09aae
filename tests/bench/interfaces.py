"""Each everyday call through the command line, Python, gRPC and HTTP, at three sizes, on the local engine."""

import json
import time
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from unittest.mock import patch

import appmaster
from appmaster.link.address import Address
from appmaster.link.channels import open_channel
from appmaster.v1 import appmaster_pb2 as pb
from tests.bench.arena import Arena, processor_time
from tests.bench.figures import Row, Samples, Size, percent, say, seconds
from tests.bench.programs import install_appmaster, unpack_debian

SIZES = (10, 100, 1000)
PROBED = "idle CPU, with an HTTP probe for each"


def measure(size: Size) -> list[Row]:
    program, busybox = install_appmaster() / "appmaster", unpack_debian("busybox-static") / "bin/busybox"
    web = {
        "command": f"seq 20; touch index.html; exec {busybox} httpd -f -p 127.0.0.1:${{self.port.http}}",
        "ports": ["http"],
        "ready": {"http": {"port": "http"}},
    }
    samples, titles = Samples(), {}
    for count in (max(size.of(each), 1) for each in SIZES):
        say(f"interfaces: {count} instances")
        with Arena() as arena, patch.dict("os.environ", APPMASTER_HOME=arena.environment["APPMASTER_HOME"]):
            spec = {"name": "bench", "runnables": {"web": web | {"instances": count}}}
            arena.run(program, "start", path := arena.write("app.yaml", json.dumps(spec)), "--wait")
            app = appmaster.connect("bench")
            titles = _calls(app, partial(arena.run, program), str(path))
            for title, call in titles.items():
                samples.add(title, f"{count:,}", *(_timed(call) for _ in range(size.runs)))
            samples.add(PROBED, f"{count:,}", _share_of_a_core(arena.supervising()))
    rows = [Row(title, seconds, samples.medians(title)) for title in titles]
    return [*rows, Row(PROBED, percent, samples.medians(PROBED))]


def _calls(app: appmaster.Application, command: Callable, spec: str) -> dict[str, Callable]:
    status = app.status(brief=True)
    channel, count = open_channel(Address(status.master.address)), status.runnable("web").desired

    def rpc(name: str, request: object) -> Callable:
        """The answer is left as bytes."""
        path, encode = f"/appmaster.v1.AppMaster/{name}", type(request).SerializeToString
        return lambda: list(channel.unary_stream(path, encode)(request))

    def get(path: str) -> Callable:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return lambda: opener.open(status.dashboard_url + path).read()

    ways = {
        "status": ([], app.status, rpc("GetStatus", pb.StatusRequest())),
        "report": ([], app.report, rpc("GetReport", pb.Empty())),
        "endpoints": ([], app.endpoints, rpc("GetEndpoints", pb.EndpointsRequest())),
        "events": ([], lambda: list(app.events()), rpc("StreamEvents", pb.EventsRequest())),
        "logs": ([], lambda: list(app.logs()), rpc("StreamLogs", pb.LogsRequest())),
        "scale": (
            [f"web={count}"],
            partial(app.scale, "web", count),
            rpc("Scale", pb.ScaleRequest(counts={"web": count})),
        ),
    }
    calls = {}
    for name, (words, in_python, over_grpc) in ways.items():
        calls[f"{name}: command"] = partial(command, name, "bench", *words)
        calls |= {f"{name}: Python": in_python, f"{name}: gRPC": over_grpc}
    return calls | {
        "update --dry-run: command": partial(command, "update", "bench", spec, "--dry-run"),
        "exec: command": partial(command, "exec", "bench", "web.0", "--", "true"),
        "the dashboard's state": get("public/state"),
        "/metrics": get("metrics"),
    }


def _timed(call: Callable) -> float:
    began = time.monotonic()
    call()
    return time.monotonic() - began


def _share_of_a_core(pids: set[int], window: float = 10.0) -> float:
    """Of the master and the agent among these."""
    pids = {pid for pid in pids if "appmaster." in _command_of(pid)}
    before = processor_time(pids)
    time.sleep(window)
    return (processor_time(pids) - before) / window


def _command_of(pid: int) -> str:
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text()
    return ""

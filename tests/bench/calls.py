"""Times each everyday call on the application `bench`, where its user works: `calls.py SPEC RUNS`.

It prints the times as JSON, by title. It is run by the Python that has appmaster installed from a wheel.
"""

import json
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable
from functools import partial
from pathlib import Path

import appmaster
from appmaster.link.channels import open_channel
from appmaster.v1 import appmaster_pb2 as pb


def calls(app: appmaster.Application, spec: str) -> dict[str, Callable]:
    status = app.status(brief=True)
    channel, count = open_channel(app._handle.locate().address), status.runnable("web").desired
    dashboard = app.ui().partition("#")[0]

    def command(*words: str) -> Callable:
        program = Path(sys.executable).with_name("appmaster")
        return partial(subprocess.run, [program, *words], input=b"", capture_output=True, check=True)

    def rpc(name: str, request: object) -> Callable:
        """The answer is left as bytes."""
        path, encode = f"/appmaster.v1.AppMaster/{name}", type(request).SerializeToString
        return lambda: list(channel.unary_stream(path, encode)(request))

    def get(url: str) -> Callable:
        assert url.startswith("http://127.0.0.1:"), "a benchmark reaches only loopback"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return lambda: opener.open(url).read()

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
    found = {}
    for name, (words, in_python, over_grpc) in ways.items():
        found[f"{name}: command"] = command(name, "bench", *words)
        found |= {f"{name}: Python": in_python, f"{name}: gRPC": over_grpc}
    return found | {
        "list: command": command("list"),
        "update --dry-run: command": command("update", "bench", spec, "--dry-run"),
        "exec: command": command("exec", "bench", "web.0", "--", "true"),
        "the dashboard's state": get(dashboard + "public/state"),
        "/metrics": get(dashboard + "metrics"),
    }


def timed(call: Callable, *arguments: object, **keywords: object) -> float:
    began = time.monotonic()
    call(*arguments, **keywords)
    return time.monotonic() - began


if __name__ == "__main__":
    spec, runs = sys.argv[1:]
    by_title = calls(appmaster.connect("bench"), spec)
    print(json.dumps({title: [timed(call) for _ in range(int(runs))] for title, call in by_title.items()}))

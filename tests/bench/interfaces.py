"""Each everyday call through the command line, Python, gRPC and HTTP, at three sizes, on the local engine."""

import json
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from tests.bench.arena import Arena, processor_time
from tests.bench.figures import Row, Samples, Size, percent, say, seconds
from tests.bench.programs import install_appmaster, unpack_debian

SIZES = (10, 100, 1000)
PROBED = "idle CPU, with an HTTP probe for each"
CALLS = Path(__file__).with_name("calls.py")


def web_servers(count: int) -> dict[str, dict]:
    busybox = unpack_debian("busybox-static") / "bin/busybox"
    address = "$(getent ahostsv4 ${self.host} | sed 's/ .*//;q')"  # a static program resolves no names
    web = {
        "command": f"seq 20; touch index.html; exec {busybox} httpd -f -p {address}:${{self.port.http}}",
        "restart": {"limit": 0},
        "instances": count,
        "ports": ["http"],
        "ready": {"http": {"port": "http"}},
    }
    return {"web": web}


def measure(size: Size) -> list[Row]:
    programs, samples, times = install_appmaster(), Samples(), {}
    for count in (max(size.of(each), 1) for each in SIZES):
        say(f"interfaces: {count} instances")
        with Arena() as arena:
            spec = arena.write("app.yaml", json.dumps({"name": "bench", "runnables": web_servers(count)}))
            arena.run(programs / "appmaster", "start", spec, "--wait")
            command = [programs / "python", "-P", CALLS, spec, str(size.runs)]
            times = json.loads(subprocess.check_output(command, env=arena.environment))
            for title, values in times.items():
                samples.add(title, f"{count:,}", *values)
            samples.add(PROBED, f"{count:,}", _share_of_a_core(arena.supervising()))
    rows = [Row(title, seconds, samples.medians(title)) for title in times]
    return [*rows, Row(PROBED, percent, samples.medians(PROBED))]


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

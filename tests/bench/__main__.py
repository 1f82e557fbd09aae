import argparse
import os
import platform
import resource
import signal
import subprocess
import sys
from importlib import import_module

from tests.bench.figures import Size, render

PARTS = [
    "local",
    "tasks",
    "interfaces",
    "cluster_interfaces",
    "yarn",
    "slurm",
    "kubernetes",
    "core",
    "scale",
    "debugging",
    "transfer",
]

parser = argparse.ArgumentParser(
    prog="scripts/bench", description="Measure appmaster beside its peers. Exits 1 if a target is missed."
)
parser.add_argument("part", nargs="?", choices=[*PARTS, "all"], default="local")
parser.add_argument("--runs", type=int, default=5, help="each figure is the median of so many (%(default)s)")
parser.add_argument("--shrink", type=int, default=1, metavar="N", help="a trial with 1/N of the instances")
arguments = parser.parse_args()
if arguments.runs < 1 or not 1 <= arguments.shrink <= 50:
    parser.error("--runs must be 1 or more, and --shrink from 1 to 50")

signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that all we started is ended
if arguments.part == "all":
    # Each in a process of its own, since `yarn` leaves the network for good.
    options = [f"--runs={arguments.runs}", f"--shrink={arguments.shrink}"]
    sys.exit(max(subprocess.call([sys.executable, "-m", __package__, part, *options]) for part in PARTS))

resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
machine = f"{os.cpu_count()} cores, Python {platform.python_version()}, load {os.getloadavg()[0]:.1f} before"
rows = import_module(f"tests.bench.{arguments.part}").measure(Size(arguments.runs, arguments.shrink))
print(f"\n{arguments.part}: {machine}\n\n{render(rows)}")
sys.exit(any(row.missed for row in rows))

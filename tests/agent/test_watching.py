"""Probes, usage, the memory limit, and commands to a live instance."""

from pathlib import Path

import psutil
from msgspec.structs import replace

from appmaster.core.effects import Reload
from appmaster.core.types import Cause, Phase
from appmaster.host.files import write_atomically
from appmaster.link.messages import Measure, RunAction
from appmaster.spec.model import Template
from appmaster.spec.text import Reference
from tests.agent.harness import alive, python
from tests.support import wait_until

MIB = 1 << 20

# It answers with the status that is in the file `status`, and notes each request line.
SERVER = """
import os, socket
server = socket.create_server(("127.0.0.1", int(os.environ["APPMASTER_PORT_WEB"])))
while True:
    with server.accept()[0] as client:
        print(client.recv(4096).partition(b"\\r")[0].decode())
        client.sendall(b"HTTP/1.0 %s x\\r\\n\\r\\n" % open(os.environ["STATUS"], "rb").read())
"""


def test_an_http_probe_says_what_it_waits_for_passes_and_later_fails_the_attempt(rig):
    status = rig.folder / "status"
    status.write_text("503")
    ready = {"http": {"port": "web", "path": "/is%20it?a=1"}, "interval": "20ms", "failures": 2}
    serial = rig.launch(
        {"command": python(SERVER), "ports": ["web"], "ready": ready, "env": {"STATUS": str(status)}}
    )
    waiting = rig.report(serial, lambda report: "status 503" in report.probe_miss)
    assert waiting.phase == Phase.RUNNING
    assert waiting.probe_miss == f"port {waiting.ports['web']} (web) answers GET /is%20it?a=1 with status 503"
    assert rig.lines(serial, 1)[0] == "GET /is%20it?a=1 HTTP/1.1"
    write_atomically(status, b"302")
    assert rig.reach(serial).probe_miss == ""
    write_atomically(status, b"400")
    exit = rig.exit(serial)
    assert exit.cause == Cause.FAILED_PROBE
    assert ", 2 times in a row" in exit.detail
    assert "status 400" in exit.detail


def test_a_probe_that_never_passes_ends_the_attempt_with_its_last_lines(rig):
    ready = {"port": "sql", "timeout": "1s"}
    exit, _ = rig.run({"command": "echo confused; sleep 600", "ports": ["sql"], "ready": ready})
    assert (exit.cause, exit.log_tail) == (Cause.FAILED_PROBE, "confused")
    assert exit.detail.startswith("not ready after 1 s: port")
    assert exit.detail.count("(sql) refuses connections at 127.0.0.1:") == 1


def test_a_command_probe_runs_in_the_working_directory(rig):
    serial = rig.launch({"command": "sleep 600", "ready": {"command": "cat flag"}})
    waiting = rig.report(serial, lambda report: report.probe_miss)
    assert "exit code 1: cat: flag: No such file" in waiting.probe_miss
    Path(waiting.workdir, "flag").touch()
    rig.reach(serial)


def test_a_probe_that_hangs_dies_with_the_attempt(rig):
    pid_file = rig.folder / "pid"
    serial = rig.launch({"command": "sleep 600", "ready": {"command": f"echo $$ > {pid_file}; sleep 600"}})
    probe = psutil.Process(int(wait_until(lambda: pid_file.exists() and pid_file.read_text())))
    psutil.Process(rig.reach(serial, Phase.RUNNING).pid).kill()
    assert rig.exit(serial).code == 137
    assert alive([probe]) == []


def test_the_first_measurement_covers_the_whole_tree_with_its_orphans(rig):
    (rig.folder / "hog.py").write_text("held = b'x' * (60 << 20); print(flush=True)\nwhile True: pass")
    busy, idle = rig.launch(f"(setsid python3 -S {rig.folder}/hog.py &); sleep 600"), rig.launch("sleep 600")
    rig.lines(busy, 1)
    rig.reach(idle)
    usage = {each.serial: each for each in rig.answer(Measure).usage}
    assert 60 * MIB < usage[busy].used["memory"] <= usage[busy].peak_memory < 100 * MIB
    assert 0 < usage[busy].used["cpus"] < 1.5
    assert usage[idle].used["cpus"] < 0.1
    assert usage[idle].used["memory"] < 10 * MIB


def test_a_tree_over_its_memory_limit_is_killed(rig):
    hog = """python3 -Sc "import time; held = b'x' * (40 << 20); time.sleep(600)" """
    exit, _ = rig.run({"command": f"{hog} & {hog} & wait", "resources": {"memory": "64MiB"}})
    assert (exit.cause, exit.code) == (Cause.OUT_OF_MEMORY, 137)
    assert exit.detail.startswith("over its memory limit of 64 MiB")
    assert exit.peak_memory > 64 * MIB


def test_pages_that_forked_workers_share_count_once(rig):
    code = "import os, time; held = b'x' * (40 << 20)\n"
    code += "os.fork(); os.fork(); os.write(1, b'\\n'); time.sleep(600)"
    serial = rig.launch({"command": python(code), "resources": {"memory": "80MiB"}})
    rig.lines(serial, 4)
    (usage,) = rig.answer(Measure).usage
    assert 40 * MIB < usage.peak_memory < 80 * MIB
    rig.reach(serial)


def test_a_large_process_that_keeps_starting_others_is_not_counted_twice(rig):
    # Each child looks through the whole long PATH while it still has its parent's memory.
    code = (
        "import subprocess; held = b'x' * (40 << 20); print()\n"
        "while True: subprocess.run('true', env={'PATH': '/no:' * 2000 + '/bin'})"
    )
    serial = rig.launch({"command": python(code), "resources": {"memory": "80MiB"}})
    rig.lines(serial, 1)
    for _ in range(20):
        assert [usage.used["memory"] < 80 * MIB for usage in rig.answer(Measure).usage] == [True]


def test_every_command_is_answered(rig):
    commands = {
        "echo": {"run": "cat"},
        "deaf": {"run": "true"},
        "fail": {"run": "echo no way >&2; exit 2"},
        "hang": {"run": "sleep 600"},
        "flood": {"run": "head -c 2000000 /dev/zero"},
        "missing": {"run": ["no-such-program"]},
        "poke": {"signal": "USR1"},
    }
    main = "trap 'echo poked' USR1; echo up; while :; do sleep 0.01; done"
    serial = rig.launch({"command": main, "commands": commands})
    rig.lines(serial, 1)
    payload = bytes(range(256)) * 4096

    def send(name, timeout=30.0):
        done = rig.answer(RunAction, serial, name, payload, timeout)
        return done.error or done.reply

    assert send("echo") == payload
    assert send("deaf") == b""
    assert send("fail") == "exit code 2: no way"
    assert send("hang", 0.05) == "no result within 0.05 s"
    assert send("flood") == "its reply is over 1 MiB"
    assert "no-such-program was not found" in send("missing")
    assert "no command other" in send("other")
    assert send("poke") == b""
    assert rig.lines(serial, 2) == ["up", "poked"]

    leader = psutil.Process(rig.reach(serial).pid)
    ticket = rig.ask(RunAction, serial, "hang")
    wait_until(lambda: len(rig.agent.children()) == 2)
    leader.kill()
    assert wait_until(lambda: rig.master.answers.get(ticket)).error == "the instance ended meanwhile"
    assert send("echo") == "the instance is not running"


def test_a_reload_rewrites_templates_before_the_command_and_ends_at_the_latest_values(rig):
    runnable = {
        "command": "sleep 600",
        "commands": {"reload": {"run": "cat conf; exit 1"}},
        "on_change": "reload",
    }
    define, launch = rig.orders(runnable, values={"db.host": "one"}, values_digest="1")
    template = Template("conf", (Reference("db", "host"), "\n"))
    rig.master.send(replace(define, runnable=replace(define.runnable, templates=(template,))), launch)
    report = rig.reach(launch.serial)
    assert (report.values_digest, Path(report.workdir, "conf").read_text()) == ("1", "one\n")
    rig.master.send(*(Reload("a1", launch.serial, {"db.host": name}, name) for name in ("two", "three")))
    rig.report(launch.serial, lambda report: report.values_digest == "three")
    failure = "appmaster: the on_change command reload failed: exit code 1: three"
    assert rig.lines(launch.serial, 2) == ["three", failure]

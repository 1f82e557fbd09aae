"""However `run` ends, it leaves nothing behind."""

import fcntl
import os
import pty
import signal
import subprocess
import termios

import psutil
import pytest

from tests.support import wait_until
from tests.support.terminal import Terminal

POLITE = {"command": "trap 'echo goodbye; exit' TERM; echo hello; sleep 1000 & wait"}
STUBBORN = {"command": "trap '' TERM; setsid sleep 1000 & echo hello; wait"}
CHATTY = {"command": "yes | head -c 20M; exec sleep 1000"}  # fills any pipe, and is not rotated away


def running(home, runnables, **keywords):
    run = home.spawn("run", home.spec(runnables), **keywords)
    assert run.stdout.readline()
    return run


def ended(home, run, status, state):
    assert run.wait(60) == status
    assert home.json("status", "app")["state"] == state
    assert home.processes() == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_to_its_process_group_stops_it_in_order(home, number):
    run = running(home, {"web": POLITE}, start_new_session=True)
    os.killpg(run.pid, number)
    assert run.stdout.read() == "web.0 | goodbye\n"
    ended(home, run, 0, "stopped")


def test_a_stop_with_a_final_job_unfinished_exits_1(home):
    run = running(home, {"job": STUBBORN | {"kind": "job", "stop": {"grace": "200ms"}}})
    run.send_signal(signal.SIGINT)
    ended(home, run, 1, "stopped")


def interrupt_another_thread(command):
    """Linux may give a signal to any thread, and prefers the one whose id is named."""
    process = psutil.Process(command.pid)
    wait_until(lambda: process.status() == psutil.STATUS_SLEEPING)
    os.kill(next(thread.id for thread in process.threads() if thread.id != command.pid), signal.SIGINT)


def test_ctrl_c_is_noticed_whichever_thread_gets_it(home):
    run = running(home, {"web": POLITE})
    ui = home.spawn("ui", "app", "--port", 0)
    assert "until Ctrl-C" in ui.stderr.readline()
    interrupt_another_thread(ui)
    assert ui.wait(60) == 0
    interrupt_another_thread(run)
    ended(home, run, 0, "stopped")


def test_a_second_ctrl_c_kills(home):
    run = running(home, {"web": STUBBORN | {"stop": {"grace": "1h"}}})
    run.send_signal(signal.SIGINT)
    wait_until(lambda: home.json("status", "app")["state"] == "stopping")
    run.send_signal(signal.SIGINT)
    ended(home, run, 1, "killed")


def test_ctrl_c_right_after_the_submission_leaks_nothing(home):
    run = home.spawn("run", home.spec({"web": POLITE}))
    wait_until(lambda: list(home.path.glob("apps/*")))
    run.send_signal(signal.SIGINT)
    run.wait(60)
    assert home.processes() == []


def test_a_stop_from_elsewhere_ends_it(home):
    run = running(home, {"web": POLITE})
    home("stop", "app")
    ended(home, run, 0, "stopped")


def test_its_timeout_stops_it(home):
    run = home.spawn("run", home.spec({"web": POLITE}), "--timeout", "1s")
    ended(home, run, 1, "stopped")
    assert "time ran out" in run.stderr.read()


def test_a_closed_stdout_stops_it(home):
    run = running(home, {"web": CHATTY})
    run.stdout.close()
    ended(home, run, 0, "stopped")


def test_ctrl_c_works_while_nobody_reads_its_output(home):
    run = running(home, {"web": CHATTY}, stderr=subprocess.STDOUT)
    home("scale", "app", "web=2", "--wait")
    run.send_signal(signal.SIGINT)
    ended(home, run, 0, "stopped")


def test_a_slow_reader_gets_every_line(home):
    run = running(home, {"job": {"kind": "job", "command": "seq 100000"}})
    home("wait", "app")
    assert run.stdout.read() == "".join(f"job.0 | {number}\n" for number in range(2, 100_001))
    ended(home, run, 0, "succeeded")


def test_no_line_is_lost_or_doubled_when_the_master_dies(home):
    count = 'i=0; until test -e "$GATE"; do i=$((i+1)); echo $i; sleep 0.01; done; echo "last $i"'
    gate = home.folder / "gate"
    run = running(home, {"job": {"kind": "job", "command": count, "env": {"GATE": str(gate)}}})
    os.kill(home.json("status", "app")["master"]["pid"], signal.SIGKILL)
    home("wait", "app", "--ready")
    gate.touch()
    *numbers, last = (line.split()[-1] for line in run.stdout)
    assert numbers == [str(number) for number in range(2, int(last) + 1)]
    ended(home, run, 0, "succeeded")


def test_invalid_bytes_and_an_endless_line_pass_through(home):
    job = {"kind": "job", "command": r"printf '\377\n'; head -c 5242880 /dev/zero | tr '\0' x"}
    first, *rest = home("run", home.spec({"job": job}), text=False).stdout.splitlines()
    assert first == b"job.0 | \xff"
    assert b"".join(line.removeprefix(b"job.0 | ") for line in rest) == b"x" * (5 << 20)


def test_off_a_terminal_progress_is_plain_and_does_not_flood(home):
    job = {"kind": "job", "command": 'test "$APPMASTER_ATTEMPT" = 2', "instances": 150}
    progress = home("run", home.spec({"job": job})).stderr
    assert "\x1b" not in progress
    assert " restarts: " in progress
    assert len(progress.splitlines()) < 80


def test_on_a_terminal_progress_is_live_and_a_hang_up_stops_it(home):
    screen, terminal = pty.openpty()
    run = home.spawn(
        "run",
        home.spec({"web": POLITE | {"ready": {"command": f"test -e {home.folder}/go"}}}),
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        env={"TERM": "xterm", "COLUMNS": "100"},
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    os.close(terminal)
    shown = b""
    while b"0/1 ready" not in shown:
        shown += os.read(screen, 1 << 16)
    (home.folder / "go").touch()
    while b"1/1 ready" not in shown or b"hello" not in shown:
        shown += os.read(screen, 1 << 16)
    assert b"\x1b[2K" in shown
    os.close(screen)
    ended(home, run, 0, "stopped")


def test_a_gang_that_succeeds_has_no_setback(home):
    told = home("run", home.spec({"rank": {"kind": "job", "gang": True, "instances": 2, "command": "true"}}))
    assert "succeeded" in told.stderr and "restarts" not in told.stderr


def test_on_a_terminal_each_progress_bar_has_a_row_until_its_line_ends(home):
    bar = 'printf "10%%\\r${self.index}5%%"; until [ -e $GO ]; do sleep 0.05; done; printf "\\rdone\\n"'
    spec = home.spec(
        {"j": {"kind": "job", "instances": 2, "command": bar, "env": {"GO": f"{home.folder}/go"}}}
    )
    with Terminal(home, "run", spec) as terminal:
        terminal.wait_for("j.0 | 05%", "j.1 | 15%")
        (home.folder / "go").touch()
        assert terminal.wait() == 0
        assert sorted(line for line in terminal.lines if " | " in line) == ["j.0 | done", "j.1 | done"]


def test_a_line_that_only_waits_in_a_programs_buffer_is_not_cut(home):
    rows = f"seq -f 'row %06.0f' 1000; until [ -e {home.folder}/go ]; do sleep 0.05; done"
    buffered = {"kind": "job", "command": f"({rows}) | sed s/row/ROW/"}
    ticks = {"kind": "job", "command": f"sleep 1; echo tick; sleep 0.2; touch {home.folder}/go"}
    shown = home("run", home.spec({"a": buffered, "b": ticks})).stdout.splitlines()
    assert sorted(shown) == [*(f"a.0 | ROW {number:06}" for number in range(1, 1001)), "b.0 | tick"]

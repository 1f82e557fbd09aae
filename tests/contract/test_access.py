"""`exec`, `forward` and `spec`. All tests share one application."""

import hashlib
import os
import signal
import socket
import struct
import sys
import termios
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import appmaster
from tests.support import wait_until
from tests.support.terminal import Terminal

BLOB = bytes(range(256)) * 20_000
SECRET = {"SHOP_TOKEN": "not-to-be-shown"}
PYTHON = {"resources": {"memory": "512MiB"}, "files": [str(Path(__file__).with_name("echo_server.py"))]}
RUNNABLES = {
    "box": {"command": "touch here; exec sleep 1000", "env": {"WORD": "it's ${self.index}"}},
    "stuck": PYTHON | {"command": [sys.executable, "-c", "import echo_server; echo_server.wait_in_vain()"]},
    "echo": PYTHON
    | {
        "command": [sys.executable, "echo_server.py", "${self.host}"],
        "instances": 2,
        "ports": ["tcp"],
        "ready": {"port": "tcp"},
        "env": {"TOKEN": "${env.SHOP_TOKEN}"},
    },
    "idle": {"command": "sleep 1000", "instances": 0, "ports": ["a", "b"]},
}


@pytest.fixture(scope="module")
def app(home):
    home.variables |= SECRET
    return home.start(RUNNABLES, "--set", "runnables.box.log_level=DEBUG", name="inside")


@pytest.fixture
def application(home, app):
    with home.entered():
        yield appmaster.connect(app)


def is_alive(application, pid):
    return application.exec("box.0", f"kill -0 {pid}").exit_status == 0


def test_a_command_runs_where_the_instance_does_and_restarts_nothing(home, app):
    before = home.instances(app, "box")[0]
    script = 'ls here; echo "$WORD" "$1" $APPMASTER_PID; echo oh >&2; exit 7'
    done = home("exec", app, "box.0", "--", "sh", "-c", script, "sh", "${self.index} $HOME", status=7)
    assert (done.stdout, done.stderr) == (f"here\nit's 0 ${{self.index}} $HOME {before['pid']}\n", "oh\n")
    assert home("exec", app, "box.0", "echo", "-t", "--", "-i").stdout == "-t -- -i\n"
    assert home.instances(app, "box")[0]["pid"] == before["pid"]
    noted = [each for each in home.json_lines("events", app, "box.0") if each["reason_code"] == "exec"]
    assert [each["reason"] for each in noted] == ["exec runs sh", "exec runs echo"]


def test_pipes_carry_any_bytes_and_input_only_on_request(home, app):
    assert home("exec", app, "box.0", "-i", "--", "cat", input=BLOB, text=False).stdout == BLOB
    assert home("exec", app, "box.0", "--", "cat", input="unread").stdout == ""
    assert home("exec", app, "box.0", "-it", "--", "wc", "-c", input="abc").stdout == "abc3\n"
    assert home("exec", app, "box.0", "-i", "--", "head", "-c2", input=BLOB, text=False).stdout == BLOB[:2]


def test_what_cannot_run_or_be_reached_is_explained(application, home, app):
    assert "nonesuch was not found on PATH" in home("exec", app, "box.0", "nonesuch", status=127).stderr
    with pytest.raises(appmaster.NotFoundError, match=r"there is no box\.1"):
        application.exec("box.1", "true")
    with pytest.raises(appmaster.WaitTimeoutError):
        application.exec("box.0", "sleep 1000", timeout=3)
    with pytest.raises(appmaster.NotFoundError, match="it has: tcp"):
        application.forward("echo.http")
    with pytest.raises(appmaster.UsageError, match="it has: a, b"):
        application.forward("idle")
    with application.forward("echo") as taken, pytest.raises(appmaster.RefusedError, match="in use"):
        application.forward("echo", taken.port)


def test_all_that_a_command_started_ends_with_its_client_however_busy(application, home, app):
    script = "trap '' HUP; (setsid sleep 1000 & echo $! $$); exec yes"
    with open("/dev/zero") as endless:
        client = home.spawn("exec", app, "box.0", "-i", "--", "sh", "-c", script, stdin=endless)
    daemon, command = client.stdout.readline().split()
    assert is_alive(application, daemon)
    assert is_alive(application, command)
    client.kill()
    wait_until(lambda: not is_alive(application, daemon) and not is_alive(application, command))


def test_a_command_ends_with_the_attempt(home, app):
    client = home.spawn("exec", app, "box.0", "--", "sh", "-c", "echo begun; exec sleep 1000")
    client.stdout.readline()
    home("restart", app, "box", "--wait")
    assert (client.wait(60), client.stderr.read()) == (137, "error: the instance ended meanwhile\n")


def test_a_shell_and_an_editor_work_on_a_terminal(application, home, app):
    with Terminal(home, "exec", app, "box.0", "-it", "--", "env", "PS1=ready>", "bash", "--norc") as terminal:
        terminal.wait_for("ready>")
        terminal.type("stty size\r")
        terminal.wait_for("24 100")
        terminal.resize(30, 90)
        terminal.type("until stty size | grep '30 9[0]'; do sleep 0.1; done\r")
        terminal.wait_for("30 90")

        terminal.type("sh -c 'echo be$0; exec sleep 1000' gun\r")
        terminal.wait_for("begun")
        terminal.type("\x1a")  # Ctrl-Z
        terminal.wait_for("Stopped")
        terminal.type("kill -CONT %1; sh -c 'echo ag$0; exec sleep 1000' ain\r")
        terminal.wait_for("again")
        terminal.type("\x03")  # Ctrl-C
        terminal.wait_for("^C")
        terminal.type("clear; vi -u NONE note; echo left $?\r")
        terminal.wait_for('"note" [New')
        terminal.type("ihello\x1b")
        terminal.wait_for("hello")
        terminal.type(":wq\r")
        terminal.wait_for("left 0")
        terminal.type("exit 3\r")
        assert terminal.wait() == 3
        assert termios.tcgetattr(terminal.device) == terminal.first_modes
    assert application.exec("box.0", ["cat", "note"]).stdout.decode() == "hello\n"


def test_py_spy_shows_where_an_instance_is_stuck(application):
    py_spy = Path(sys.executable).with_name("py-spy")
    wait_until(
        lambda: b"wait_in_vain" in application.exec("stuck.0", f"{py_spy} dump -p $APPMASTER_PID").stdout
    )


def connect(address):
    """The connection, and the name that the server greets it with."""
    host, _, port = address.rpartition(":")
    connection = socket.create_connection((host, port), timeout=60)
    return connection, connection.recv(100).decode()


def echoed(address, data):
    connection, _ = connect(address)

    def send():
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)

    with connection, connection.makefile("rb") as answer:
        threading.Thread(target=send).start()
        return answer.read()


def greeting(address):
    connection, name = connect(address)
    with connection:
        return name


def test_forward_carries_many_connections_at_once_and_each_half_ends_alone(home, app):
    forward = home.spawn("forward", app, "echo.tcp")
    address = forward.stdout.readline().strip()
    assert address.startswith("127.0.0.1:")
    idle = [connect(address)[0] for _ in range(100)]
    with connect(address)[0] as rude:  # a reset, as browsers send, concerns no other connection
        rude.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    blobs = [os.urandom(size) for size in (0, 1, 70_000, 5_000_000) * 4]
    with ThreadPoolExecutor(len(blobs)) as pool:
        answers = list(pool.map(lambda blob: echoed(address, blob), blobs))
    assert [hashlib.sha256(each).digest() for each in answers] == [
        hashlib.sha256(each).digest() for each in blobs
    ]
    for number, connection in enumerate(idle):
        with connection:
            connection.sendall(bytes([number]))
            assert connection.recv(1) == bytes([number])
    forward.send_signal(signal.SIGINT)
    assert (forward.wait(60), forward.stderr.read()) == (0, "")


def test_a_stalled_tunnel_delays_no_call_and_no_other_tunnel(application):
    with application.forward("echo.1.tcp") as forwarder:
        stalled, name = connect(forwarder.address)
        with stalled:
            stalled.settimeout(1)
            with pytest.raises(TimeoutError):  # nobody reads the echo, so every buffer on the way fills
                for _ in range(200):
                    stalled.sendall(BLOB)
            assert name.startswith("echo.1 ")
            assert application.exec("echo.1", "echo free").stdout == b"free\n"
            assert echoed(forwarder.address, b"free") == b"free"
    with pytest.raises(ConnectionRefusedError):
        connect(forwarder.address)


def test_new_connections_follow_an_instance_that_has_moved(application):
    with application.forward("echo") as lowest, application.forward("echo.0.tcp") as named:
        before, name = connect(named.address)
        assert greeting(lowest.address) == name == "echo.0 attempt 1"
        application.exec("echo.0", "kill -KILL $APPMASTER_PID")
        with before:
            assert before.recv(1) == b""
        assert greeting(named.address) == "echo.0 attempt 2"
        application.remove("echo.0", wait=True)
        assert greeting(lowest.address).startswith("echo.1 ")


def test_the_printed_spec_is_no_change_from_any_folder(home, app):
    printed = home("spec", app)
    assert "TOKEN: ${env.SHOP_TOKEN}\n" in printed.stdout
    assert "log_level: DEBUG\n" in printed.stdout
    assert SECRET["SHOP_TOKEN"] not in printed.stdout
    (copy := home.folder / "other" / "copy.yaml").parent.mkdir()
    copy.write_text(printed.stdout)
    assert home.json("update", app, copy)["steps"] == []
    assert home("spec", app).stdout == printed.stdout


def test_a_new_master_cuts_what_is_open_and_takes_new_connections(home, application):
    with application.forward("echo.1") as forwarder:
        connection, name = connect(forwarder.address)
        outputs = application.exec_stream("box.0", "echo $$; exec sleep 1000")
        pid = next(each.stdout for each in outputs if each.stdout).decode().strip()
        home.process(home.json("status", application.id)["master"]).kill()
        with connection, pytest.raises(ConnectionResetError):
            connection.recv(1)
        with pytest.raises(appmaster.UnavailableError, match="that ends the command"):
            list(outputs)
        assert greeting(forwarder.address) == name
    application.wait_ready()
    wait_until(lambda: not is_alive(application, pid))


def test_after_the_end_there_is_only_the_spec(home, app):
    forward = home.spawn("forward", app, "echo.1")
    forward.stdout.readline()
    home("stop", app)
    assert (forward.wait(60), forward.stderr.read()) == (0, "inside has ended: stopped\n")
    assert "is not running" in home("exec", app, "box.0", "true", status=1).stderr
    assert home.json("spec", app)["runnables"]["echo"]["instances"] == 2

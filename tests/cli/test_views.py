"""What people see."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from appmaster.client import lines, results
from appmaster.core.types import InstanceId
from appmaster.link.log_chunks import LogChunk
from appmaster.v1 import appmaster_pb2 as pb

SLEEP = {"command": "sleep 1000"}


def status(reason):
    up = pb.InstanceStatus(state="ready", attempt=1, host="n1", pid=42, ports={"http": 80}, age_seconds=200)
    down = pb.InstanceStatus(index=1, state="waiting", attempt=2, reason=reason, age_seconds=3)
    web = pb.RunnableStatus(
        name="web",
        kind="service",
        desired=2,
        ready=1,
        states={"ready": 1, "waiting": 1},
        instances=[up, down],
    )
    master = pb.Master(host="n0", pid=7, attempt=1)
    message = pb.Status(id="a1", name="shop", engine="local", state="running", master=master, runnables=[web])
    return results.convert(message, results.Status)


def test_a_status_reads_as_tables():
    assert str(status("exit code 3")).splitlines() == [
        "shop running",
        "a1 on local · master 7 on n0, attempt 1",
        "",
        "web  service  ━━━━━━━━┄┄┄┄┄┄┄┄  50%  1/2 ready, 1 waiting",
        "",
        "INSTANCE  STATE    FOR  ATTEMPT  HOST  PID  PORTS    REASON",
        "web.0     ready     3m        1  n1     42  http=80",
        "web.1     waiting   3s        2                      exit code 3",
    ]


def test_neighbours_with_the_same_story_share_a_row():
    waiting = [pb.InstanceStatus(index=index, state="waiting", reason="its turn") for index in (1, 2, 3, 5)]
    job = pb.RunnableStatus(name="shard", kind="job", instances=waiting)
    shown = str(results.convert(pb.Status(state="running", runnables=[job]), results.Status))
    assert shown.splitlines()[-2:] == ["shard.1-3  waiting  its turn", "shard.5    waiting  its turn"]


def test_users_text_stays_text():
    shown = status("[red]\x1b[2J<script>\n")
    assert str(shown).endswith(r"[red]\x1b[2J<script>\n")
    assert "&lt;script&gt;" in shown._repr_html_()
    assert "<script>" not in shown._repr_html_()


@settings(derandomize=True, deadline=None)
@given(st.text("ab\n").map(str.encode), st.lists(st.tuples(st.integers(0, 5), st.integers(1, 5))))
def test_overlapping_chunks_give_each_line_once(log, steps):
    chunks, end = [], 0
    for overlap, length in [*steps, (0, len(log))]:
        start, end = max(end - overlap, 0), min(end + length, len(log))
        chunks += [LogChunk(InstanceId("web", index), 1, index, start, log[start:end]) for index in (0, 1)]
    found = [
        line for chunk in lines.whole(lines.unseen(chunks, {}, pytest.fail)) for line in lines.split(chunk)
    ]
    for name in ("web.0", "web.1"):
        assert [line.text for line in found if line.instance == name] == log.decode().splitlines()


def test_a_line_is_not_joined_across_attempts_or_dropped_output():
    web = InstanceId("web", 0)
    chunks = [
        LogChunk(web, 1, 1, 0, b"cut"),
        LogChunk(web, 1, 1, 99, b"off"),
        LogChunk(web, 2, 2, 0, b"new\n"),
    ]
    assert [chunk.data for chunk in lines.whole(chunks)] == [b"cut\n", b"off\n", b"new\n"]


def test_the_shell_completes_applications_and_their_parts(home):
    def complete(line):
        words = {"COMP_WORDS": f"appmaster {line}", "COMP_CWORD": str(line.count(" ") + 1)}
        found = home(env={"_APPMASTER_COMPLETE": "bash_complete", **words}).stdout
        return [item.partition(",")[2] for item in found.split()]

    home.start({"web": SLEEP | {"ports": ["http"]}, "worker": SLEEP}, name="shop")
    assert complete("sc") == ["scale", "schema"]
    assert complete("status s") == ["shop"]
    assert complete("scale shop w") == ["web=", "worker="]
    assert complete("logs shop we") == ["web", "web.0"]
    assert complete("endpoints shop w") == ["web.http"]
    assert complete("logs nobody w") == []
    assert "_APPMASTER_COMPLETE" in home("completion", "bash").stdout


def test_doctor_names_the_first_failure_and_its_remedy(home):
    env = {"HADOOP_CONF_DIR": str(home.folder / "absent")}
    (finding,) = home.json("doctor", status=1, env=env)
    assert (finding["step"], finding["ok"]) == ("configuration", False)
    shown = home("doctor", status=1, env=env).stdout
    assert shown.startswith("FAILED  configuration")
    assert finding["remedy"] in shown


def test_the_schema_is_json(home):
    assert "runnables" in json.loads(home("schema").stdout)["properties"]


def test_the_report_advises_on_an_allocation_far_above_the_peak():
    message = pb.Report(
        runnables=[pb.RunnableReport(name="web", advice="web: 4 GiB allocated, peak 600 MiB")]
    )
    assert "advice: web: 4 GiB allocated, peak 600 MiB" in str(results.convert(message, results.Report))


def test_prune_says_what_goes_and_asks_first(home):
    live = home.start({"web": SLEEP}, name="live")
    ended = home.start({"job": {"kind": "job", "command": "true"}}, name="ended")
    home("wait", ended)
    for answer in ("n\n", ""):
        shown = home("prune", input=answer, status=1).stdout
        assert (ended in shown, live in shown) == (True, False)
    assert len(home.json("list", "--all")) == 2
    home("prune", input="y\n")
    assert [one["id"] for one in home.json("list", "--all")] == [live]
    assert "live cannot be deleted before the end" in home("prune", "live", "--yes", status=1).stderr


def test_output_that_has_been_rotated_out_is_owned_up_to(home):
    app = home.start({"job": {"kind": "job", "command": "head -c 9000000 /dev/zero | tr '\\0' '\\n'"}})
    home("wait", app)
    assert home("logs", app, "job.0").stderr == ""
    (first,) = (home.path / "apps" / app / "logs").glob("*.0.log")
    size = first.stat().st_size
    first.unlink()
    shown = home("logs", app, "job.0")
    assert len(shown.stdout) == 9_000_000 - size
    assert "MiB of the output of job.0, attempt 1, is missing" in shown.stderr

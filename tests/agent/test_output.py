"""Log files, and the uploads of logs and files."""

import asyncio

from appmaster.agent.output import ATTEMPTS, SEGMENT_BYTES, SEGMENTS, Log, LogFolder
from appmaster.core.effects import Stop
from appmaster.core.types import Cause, InstanceId, Phase, Target
from appmaster.host.logs import LogId, list_logs
from appmaster.link.log_chunks import LogQuery
from appmaster.link.messages import Quit, SendFiles, SendLogs
from tests.support import wait_until


def uploaded(rig, ticket):
    return b"".join(chunk.data for part in rig.master.uploads.get(ticket, ()) for chunk in part.logs)


def finished(rig, ticket):
    wait_until(lambda: ticket in rig.master.ended_uploads, "the end of the upload")
    return rig.master.uploads[ticket]


def test_output_is_kept_as_written_and_in_order(rig):
    serial = rig.launch(r"printf 'a\377'; printf '\0b' >&2; head -c 5242880 /dev/zero; printf c; exit 1")
    assert rig.exit(serial).log_tail.endswith("\0c")
    assert rig.output(serial) == b"a\xff\0b" + bytes(5 << 20) + b"c"


def test_an_attempt_that_prints_nothing_leaves_no_file(rig):
    rig.run("true")
    assert list((rig.folder / "logs").iterdir()) == []


def test_rotation_keeps_the_end_with_no_line_lost_or_cut(rig):
    last, width = 210_000, 999
    earlier = rig.launch(["head", "-c", str(3 * SEGMENT_BYTES), "/dev/zero"], instance=InstanceId("w", 0))
    rig.exit(earlier)
    serial = rig.launch(["seq", "-f", f"%-{width}.0f", str(last)], instance=InstanceId("w", 0), attempt=2)
    rig.exit(serial)
    kept = rig.output(serial)
    assert (SEGMENTS - 2) * SEGMENT_BYTES * 0.98 < len(kept) < SEGMENTS * SEGMENT_BYTES
    assert 0 < len(rig.output(earlier)) <= SEGMENT_BYTES * 1.02
    first = int(kept[:20].split()[0])
    assert kept == b"".join(b"%-*d\n" % (width, number) for number in range(first, last + 1))
    assert rig.chunks(serial)[0].offset == (first - 1) * (width + 1)


def test_a_segment_that_a_read_fills_exactly_ends_with_a_line_too(tmp_path):
    log, output = Log(LogFolder(tmp_path), LogId("w", 0, 1, 1)), b"a line\n" * 700_000

    async def write():
        for start in range(0, len(output), 65536):
            log.write(output[start : start + 65536])

    asyncio.run(write())
    assert [offset % len(b"a line\n") for offset in log.offsets] == [0, 0]


def test_only_the_latest_attempts_logs_are_kept_also_across_agents(idle_rig):
    (idle_rig.folder / "logs").mkdir()
    (idle_rig.folder / "logs/w.0.0.0.0.log").write_text("from an earlier agent")
    rig = idle_rig.start()
    for attempt in range(1, ATTEMPTS + 2):
        rig.run("echo ${self.attempt}", instance=InstanceId("w", 0), attempt=attempt)
    assert [log.attempt for log in list_logs(rig.folder / "logs")] == list(range(1, ATTEMPTS + 2))
    assert [(chunk.offset, chunk.data) for chunk in rig.chunks(1)] == [(2, b"")], "only a mark is left of it"


def test_output_that_cannot_be_written_is_dropped_and_counted(idle_rig):
    rig = idle_rig.start("ulimit -f 0")
    exit, output = rig.run("head -c 1000000 /dev/zero; echo; echo the end; exit 1")
    assert (exit.code, output) == (1, "")
    assert exit.detail == "1000009 bytes of its output were dropped: File too large"
    assert exit.log_tail.endswith("\nthe end")
    assert [(chunk.offset, chunk.data) for chunk in rig.chunks(1)] == [(1000009, b"")]


def test_after_a_loss_offsets_still_count_all_that_was_printed(idle_rig):
    rig = idle_rig.start("ulimit -f 2")
    serial = rig.launch("seq 100000")
    assert "were dropped" in rig.exit(serial).detail
    printed = "".join(f"{number}\n" for number in range(1, 100_001)).encode()
    chunks = rig.chunks(serial)
    assert len(chunks) > 1
    assert all(printed.startswith(chunk.data, chunk.offset) for chunk in chunks)


def test_a_query_selects_by_target_attempt_and_cursor(rig):
    serials = [
        rig.launch("echo ${self.index}.${self.attempt}", instance=InstanceId("w", index), attempt=attempt)
        for index, attempt in [(0, 1), (1, 1), (1, 2)]
    ]
    for serial in serials:
        rig.exit(serial)
    for query, expected in [
        (LogQuery(), b"0.1\n1.1\n1.2\n"),
        (LogQuery(Target("w", 1)), b"1.1\n1.2\n"),
        (LogQuery(Target("other")), b""),
        (LogQuery(attempt=2), b"1.2\n"),
        (LogQuery(cursors={serials[0]: 4, serials[1]: 2}), b"1\n1.2\n"),
    ]:
        ticket = rig.ask(SendLogs, query)
        finished(rig, ticket)
        assert uploaded(rig, ticket) == expected


def test_a_follower_gets_old_output_and_later_attempts_once_and_ends_with_the_agent(rig):
    rig.run("echo old")
    ticket = rig.ask(SendLogs, LogQuery(follow=True))
    wait_until(lambda: uploaded(rig, ticket) == b"old\n")
    serial = rig.launch(f"echo new; until [ -e {rig.folder}/go ]; do sleep 0.01; done; seq 200000")
    wait_until(lambda: uploaded(rig, ticket) == b"old\nnew\n")
    (rig.folder / "go").touch()
    rig.exit(serial)
    rig.master.send(Quit())
    finished(rig, ticket)
    assert uploaded(rig, ticket) == b"old\n" + rig.output(serial)


def test_a_flood_and_a_follower_that_does_not_read_delay_no_order(rig):
    rig.master.reading.clear()
    rig.ask(SendLogs, LogQuery(follow=True))
    flood = rig.launch(["yes"])
    wait_until(lambda: max(list_logs(rig.folder / "logs").values(), default=[0])[0] > 100 << 20)
    assert rig.run("echo quiet")[1] == "quiet\n"
    assert rig.agent.memory_info().rss < 100 << 20
    rig.master.send(Stop("a1", flood))
    assert rig.exit(flood).cause == Cause.STOPPED


def test_a_file_is_sent_only_from_inside_the_working_directory(rig):
    serial = rig.launch("head -c 1000000 /dev/zero > big; ln -s ../../agent.json link")
    workdir = rig.reach(serial, Phase.EXITED).workdir
    _, big, link, end = finished(rig, rig.ask(SendFiles, workdir, ("big", "link")))
    assert big.piece.data == bytes(1_000_000)
    assert "outside the working directory" in link.piece.problem
    assert end.complete and not link.piece.data

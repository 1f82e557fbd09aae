"""A recorded success has its outputs, and only one attempt's, whatever goes wrong."""

import asyncio
import threading
from pathlib import Path

import pytest

from appmaster import NotFoundError
from appmaster.agent import transfers
from appmaster.core.effects import Launch
from appmaster.core.types import Cause, Exit, InstanceId
from appmaster.link.agent_config import AgentConfig
from appmaster.packaging.folder_store import FolderStore
from appmaster.spec.model import Runnable
from tests.recovery.programs import instances, job, service, spec, start
from tests.support import wait_until


def fetched(app, folder, *arguments):
    return {str(path.relative_to(folder)): path.read_text() for path in app.fetch_to(folder, *arguments)}


def test_a_master_that_dies_around_the_record_loses_nothing(home, wires, tmp_path):
    with wires.around("^outputs/make/"):
        make = job('echo "$APPMASTER_ATTEMPT" > made', outputs=["made"])
        app = start(
            home, {"make": make, "take": job("cp inputs/*/made taken", inputs=["make"], outputs=["taken"])}
        )
        assert app.wait().state == "succeeded"
    assert fetched(app, tmp_path / "to") == {"make.0/made": "1\n", "take.0/taken": "1\n"}
    assert not list(home.path.rglob("inputs")), "copies of inputs would pile up"


@pytest.mark.usefixtures("small_disk")
def test_a_full_store_fails_the_attempt_with_the_cause(home):
    app = start(home, {"big": job("truncate -s 1G sparse", outputs=["sparse"], restart="never")})
    status = app.wait()

    assert status.state == "failed"
    assert "its outputs were not stored: cannot write" in status.reason
    assert "No space left on device" in status.reason
    assert instances(app, "big")[0].cause == "outputs_not_stored"
    assert not list(home.path.glob("apps/*/outputs/big/*"))


def test_a_link_that_leads_out_fails_the_attempt_and_its_target_stays(home, tmp_path):
    (secret := home.folder / "private/secret").parent.mkdir()
    secret.write_text("secret")
    leak = job('ln -s "$FOLDER/private" out', outputs=["out/secret"], restart={"limit": 1})
    app = start(home, {"leak": leak})

    assert "out is a link that leads outside the working directory; gave up" in app.wait().reason
    assert secret.read_text() == "secret"
    with pytest.raises(NotFoundError, match=r"leak\.0: not succeeded"):
        app.fetch_to(tmp_path / "to")


def test_a_retry_gets_a_shipped_output_afresh_and_keeps_its_other_files(home, tmp_path):
    (home.folder / "table.csv").write_text("shipped\n")
    script = "echo more >> table.csv; echo more >> checkpoint; test $APPMASTER_ATTEMPT = 2"
    app = start(home, {"grow": job(script, files=[str(home.folder / "table.csv")], outputs=["*.csv"])})
    app.wait()

    assert fetched(app, tmp_path / "to") == {"grow.0/table.csv": "shipped\nmore\n"}
    assert app.fetch("grow.0", "checkpoint") == b"more\nmore\n"


def test_a_rollback_brings_back_the_outputs_of_the_old_version(home, tmp_path):
    def runnables(version):
        script = 'echo "$V" > model; test "$V.$APPMASTER_INDEX" != new.1'
        trial = job(script, instances=2, parallel=1, outputs=["model"], env={"V": version})
        best = job("cat inputs/*/model > best", inputs=["trial"], outputs=["best"])
        return {"trial": trial, "best": best, "web": service(after=["best"])}

    app = start(home, runnables("old"))
    app.wait_ready()
    app.update(spec(home, runnables("new")))
    wait_until(lambda: app.status().update.state == "rolled_back")

    expected = {"trial.0/model": "old\n", "trial.1/model": "old\n", "best.0/best": "old\nold\n"}
    assert fetched(app, tmp_path / "to") == expected
    assert app.fetch("trial.0", "model") == b"old\n"
    assert instances(app, "best")[0].attempt == 1


def test_indexes_that_have_no_record_any_more_can_be_fetched(home, tmp_path):
    script = 'test "$APPMASTER_INDEX" -gt 2 || echo "$APPMASTER_INDEX" > note'
    app = start(home, {"many": {"kind": "job", "command": script, "instances": 1010, "parallel": 1}})
    app.wait()

    assert not instances(app, "many")[0].workdir, "its record is gone"
    assert fetched(app, tmp_path / "to", "many", "note") == {f"many.{n}/note": f"{n}\n" for n in range(3)}
    assert len(list(home.path.rglob("*"))) < 50, "an index that wrote nothing leaves nothing"


def test_an_attempt_can_be_ended_while_the_store_hangs(tmp_path, monkeypatch):
    class HangingStore(FolderStore):
        def write(self, name, chunks):
            hanging.set()
            released.wait()
            try:
                super().write(name, chunks)
            finally:
                finished.set()

    async def store_and_interrupt():
        launch = Launch("agent", 1, "container", InstanceId("job", 0), "", 1, 1, "", "INFO")
        config = AgentConfig(id="agent", app_id="app", host="", lease=1)
        transfer = transfers.Transfers(config, Runnable("job", (), outputs=("model",)), launch)
        storing = asyncio.create_task(transfer.store_outputs(tmp_path))
        await asyncio.to_thread(hanging.wait)
        transfer.interrupt(Exit(Cause.TIMED_OUT))
        return await storing

    hanging, released, finished = threading.Event(), threading.Event(), threading.Event()
    monkeypatch.setattr(transfers, "_open_store", lambda _: HangingStore(tmp_path / "store"))
    (tmp_path / "model").touch()

    assert asyncio.run(store_and_interrupt()).cause is Cause.TIMED_OUT
    released.set()
    finished.wait()
    assert not list(Path(tmp_path, "store/job").iterdir())

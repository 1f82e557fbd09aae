"""A pod hands its logs to the master, which a drain may be evicting too."""

import io
import zipfile
from concurrent.futures import ThreadPoolExecutor

import grpc
from msgspec import msgpack

from appmaster.engines.kubernetes.agent_hooks import PodHooks
from appmaster.engines.kubernetes.file_client import METHOD
from appmaster.host.logs import LogId
from appmaster.link.address import Address
from appmaster.link.agent_config import AgentConfig


def test_the_logs_go_to_the_next_master_with_the_lines_printed_meanwhile(tmp_path, capfd):
    source, uploads = LogId("web", 0, 1, 1), []
    (log := tmp_path / source.segment(0)).write_bytes(b"early\n")

    def take_logs(requests, context):
        uploads.append(b"".join(list(requests)[1:]))
        if len(uploads) == 1:
            log.write_bytes(b"early\nlast words\n")
            context.abort(grpc.StatusCode.UNAVAILABLE, "evicted")
        yield msgpack.encode(None)

    _, service, method = METHOD.split("/")
    handlers = {method: grpc.stream_stream_rpc_method_handler(take_logs)}
    server = grpc.server(ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler(service, handlers)])
    master = Address(f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}")
    server.start()
    try:
        hooks = PodHooks(
            AgentConfig(id="pod", app_id="app", host="", lease=1, logs=str(tmp_path)), "web", master
        )
        hooks.on_output(source, b"early\n")
        hooks.save_logs(timeout=60)
    finally:
        server.stop(0)

    assert "early" in capfd.readouterr().out
    assert zipfile.ZipFile(io.BytesIO(uploads[-1])).read(log.name) == b"early\nlast words\n"

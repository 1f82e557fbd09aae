import asyncio
import inspect
import os
import signal

import pytest

pytest_plugins = [
    "tests.cluster.fixtures",
    "tests.kubernetes.fixtures",
    "tests.slurm.fixtures",
    "tests.support.fixtures",
]


def pytest_configure():
    """Under `nohup` or `&`, commands would inherit ignored signals. A handler does not outlast exec."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each cluster's tests go to one worker, so that no worker idles while another has the cluster alone."""
    for item in items:
        if item.get_closest_marker("kubernetes"):
            lane = "kubernetes"
            item.add_marker(pytest.mark.timeout(400))  # the first may have to download the cluster
        elif not item.get_closest_marker("hadoop"):
            lane = item.path.relative_to(item.config.rootpath).with_suffix("").as_posix().replace("/", ".")
        elif item.path.parent.name == "contract":
            lane = os.environ.get("APPMASTER_TEST_CONTRACT", "plain")
        elif "session_hosts_cluster" in item.fixturenames:
            lane = "hosts"
        else:
            lane = "secure" if "secure" in item.nodeid else "plain"
        item.add_marker(pytest.mark.xdist_group(lane))


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs `async def` tests."""
    if not inspect.iscoroutinefunction(test := pyfuncitem.obj):
        return None
    asyncio.run(test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}))
    return True

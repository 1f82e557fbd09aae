"""How to start a master or an agent with this very Python, on a host that sees this host's files."""

import os
import sys

MARK = "APPMASTER_PART"  # a variable: `<application>/master` or `<application>/agent`, where we start those
_PYTHON = (sys.executable, "-P", "-m", "appmaster.bootstrap")
_SETTINGS = {"GRPC_ENABLE_FORK_SUPPORT": "0", "GRPC_VERBOSITY": "ERROR", "MALLOC_ARENA_MAX": "1"}


def command(program: str, engine: str, *arguments: str) -> list[str]:
    return [*_PYTHON, f"appmaster.{program}", engine, *arguments]


def arguments_of(command: list[str]) -> list[str]:
    return command[len(_PYTHON) :]


def variables() -> dict[str, str]:
    """To set on top of the environment."""
    root = __file__.rsplit("/", 3)[0]
    if root.endswith("-packages"):
        return dict(_SETTINGS)
    # A checkout, perhaps found through a relative path.
    others = [path for path in os.environ.get("PYTHONPATH", "").split(":") if path not in ("", root)]
    return _SETTINGS | {"PYTHONPATH": ":".join([root, *others])}

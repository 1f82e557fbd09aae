"""The contestants, each installed as its users have it: by pip, in a virtualenv, with compiled bytecode."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.bench.figures import say

ROOT = Path(__file__).resolve().parents[2]
VENVS = ROOT / ".cache" / "bench"

# No PYTHONDONTWRITEBYTECODE, proxy or APPMASTER_ZOOKEEPER of the caller's reaches a contestant.
ENVIRONMENT = {"PATH": os.environ["PATH"], "HOME": str(Path.home()), "LANG": "C.UTF-8"}


def install(name: str, *requirements: str, version: str = "") -> Path:
    """Returns the virtualenv's `bin`."""
    venv, wanted = VENVS / name, version or " ".join(requirements)
    stamp = venv / "installed"
    if not stamp.exists() or stamp.read_text() != wanted:
        say(f"installing {name} into {venv}")
        if not (venv / "bin" / "pip").exists():
            subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        pip = [venv / "bin" / "pip", "install", "--quiet", "--disable-pip-version-check", "--compile"]
        subprocess.run([*pip, *requirements], check=True)
        stamp.write_text(wanted)
    return venv / "bin"


def install_appmaster() -> Path:
    """From a wheel of this checkout. It is built in a copy, since setuptools reuses a stale `build/`."""
    with TemporaryDirectory() as copy:
        shutil.copytree(ROOT / "appmaster", f"{copy}/appmaster", ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("setup.cfg", "pyproject.toml", "README.md"):
            shutil.copy(ROOT / name, copy)
        content = b"".join(path.read_bytes() for path in sorted(Path(copy).rglob("*")) if path.is_file())
        return install("appmaster", f"{copy}[yarn,kubernetes]", version=hashlib.sha256(content).hexdigest())


def unpack_debian(package: str) -> Path:
    """Returns the root of its files. It is not installed, since a supervisor would add itself to the boot."""
    root = VENVS / package
    if not root.exists():
        say(f"unpacking {package} into {root}")
        root.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory() as folder:
            subprocess.run(["apt-get", "download", "-qq", package], cwd=folder, check=True)
            subprocess.run(["dpkg", "-x", *Path(folder).glob("*.deb"), root], check=True)
    return root


def install_from_npm(name: str, version: str) -> Path:
    """Returns the program."""
    root = VENVS / f"{name}-{version}"
    if not (program := root / "node_modules" / ".bin" / name).exists():
        say(f"installing {name} into {root}")
        npm = ["npm", "install", "--silent", "--no-audit", "--no-fund", "--ignore-scripts"]
        subprocess.run([*npm, "--prefix", root, f"{name}@{version}"], check=True)
    return program

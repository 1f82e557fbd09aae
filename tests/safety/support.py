"""Small pieces that these tests share."""

import json

import psutil

SLEEPER = {"command": "sleep 600"}
QUICK = {"trial": "500ms"}


def job(command, **keys):
    return {"kind": "job", "command": command, **keys}


def status(home, app="app"):
    return home.json("status", app)


def runnable(home, name, app="app"):
    return home.runnable(app, name)


def agent_of(home, name):
    return psutil.Process(home.instances("app", name)[0]["pid"]).parent()


def folder_of(home, app="app"):
    return home.path / "apps" / status(home, app)["id"]


def output(home, runnables, *flags, env=None, **top):
    """Run it to its successful end, and return the lines that it printed."""
    done = home("run", home.spec(runnables, **top), "--json", *flags, env=env)
    return [json.loads(line)["text"] for line in done.stdout.splitlines()]

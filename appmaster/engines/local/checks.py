"""What one machine can never run."""

import os
import shutil
from collections.abc import Iterator

from appmaster.engines.local import daemons
from appmaster.engines.local.layout import HOST
from appmaster.errors import SpecError
from appmaster.host import data_folders
from appmaster.spec.images import NOT_INSTALLED
from appmaster.spec.model import Runnable, Spec
from appmaster.spec.problems import format_key
from appmaster.spec.resources import Resources
from appmaster.spec.validation import too_large


def check(spec: Spec, id: str, capacity: Resources) -> None:
    problems = [f"{format_key(key)}: {message}" for key, message in too_large(spec.runnables, capacity)]
    problems += [problem for each in spec.runnables.values() for problem in _unplaceable(each)]
    if any(each.image for each in spec.runnables.values()) and not shutil.which("apptainer"):
        problems.append(NOT_INSTALLED)
    if problems:
        raise SpecError(*problems)
    for runnable in spec.runnables.values():
        if runnable.data:
            data_folders.check(runnable, data_folders.Owner(spec.name, id), daemons.is_alive_in)


def _unplaceable(runnable: Runnable) -> Iterator[str]:
    placement, key = runnable.placement, f"runnables.{runnable.name}.placement"
    remedy = "or use a cluster's --engine."
    here = not {HOST, "localhost", os.uname().nodename}.isdisjoint(placement.hosts)
    if placement.strict and (placement.hosts or placement.racks) and not here:
        elsewhere = ", ".join([*placement.hosts, *placement.racks])
        yield f"{key}: the local engine has only this machine, not {elsewhere}. Drop `strict`, {remedy}"
    if placement.spread == "require" and min(runnable.instances, runnable.parallel or runnable.instances) > 1:
        yield f"{key}.spread: one machine cannot keep instances apart. Write `prefer`, {remedy}"

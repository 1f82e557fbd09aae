"""Keeps the master's record up to date: where it listens, and which agents it has given up."""

import asyncio
import itertools
import logging
import time

from appmaster.core.leases import FailureDetector
from appmaster.errors import UnavailableError
from appmaster.link.master_record import MasterRecord, Register, publish

log = logging.getLogger(__name__)


async def keep_published(register: Register, target: str, epoch: int, detector: FailureDetector) -> None:
    """Returns only when a later master has published."""
    listed: frozenset[str] | None = None  # None while the outcome of the last write is unknown
    heartbeats, written, problem = itertools.count(), 0.0, ""
    while True:
        if detector.given_up != listed or detector.needs_proof(written, time.monotonic()):
            record, listed = MasterRecord(target, epoch, detector.given_up, next(heartbeats)), None
            try:
                found = await asyncio.to_thread(publish, register, record)
            except UnavailableError as outage:
                if problem != str(outage):
                    log.warning("agents cannot be told where the master is: %s", outage)
                problem = str(outage)
            else:
                if found and found.epoch > epoch:
                    return
                if found and (host := _host_of(found.target)) != _host_of(target):
                    detector.doubt(host)
                listed, written, problem = record.given_up, time.monotonic(), ""
                # If the store had lost the record, its agents are timed from this write.
                detector.published(found.given_up & listed if found else (), written)
                detector.published(listed, written)
        await asyncio.sleep(min(detector.interval, 1.0) / 2)


def _host_of(target: str) -> str:
    return target.rpartition(":")[0]

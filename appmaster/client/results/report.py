"""What is allocated and what is used, and how it is shown."""

from appmaster.client.cells import size
from appmaster.client.layout import Line, Page, Span, Table
from appmaster.client.results.base import Result, Tabular
from appmaster.spec.units import format_duration, format_hours

GIB = 1 << 30


class Amount(Result, frozen=True):
    cpus: float | None
    memory_bytes: int | None
    gpus: float | None
    gpu_memory_bytes: int | None


class Share(Result, frozen=True):
    allocated: Amount
    used: Amount


class Cost(Result, frozen=True):
    cpu_seconds: float
    memory_byte_seconds: float
    gpu_seconds: float | None


class Lifetime(Result, frozen=True):
    allocated: Cost
    used: Cost
    peak: Amount
    attempts: int
    run_seconds: float
    longest_run_seconds: float


class Totals(Share, frozen=True):
    lifetime: Lifetime


class InstanceReport(Share, frozen=True):
    index: int
    container_id: str
    host: str
    peak_memory_bytes: int | None
    log_level: str
    debug_port: int | None


class RunnableReport(Share, frozen=True):
    name: str
    lifetime: Lifetime
    advice: str
    instances: list[InstanceReport]


class Report(Tabular, frozen=True):
    master: Share
    runnables: list[RunnableReport]
    totals: Totals
    services: list[str]

    def page(self) -> Page:
        return _page(self)


def _page(report: Report) -> Page:
    is_live = report.master.used.memory_bytes is not None
    page: Page = [_shares(report), []] if is_live else []
    page.append(_account(report))
    page += [[Span("advice: ", "busy"), runnable.advice] for runnable in report.runnables if runnable.advice]
    if report.services:
        page.append([Span("endpoints: ", "dim"), ", ".join(report.services)])
    return [*page, [], instances] if (instances := _instances(report)).rows else page


_AMOUNTS = (">CPUS", ">OF", ">MEMORY", ">OF", ">GPUS", ">OF", ">GPU MEMORY")


def _amounts(share: Share) -> Line:
    def number(value: float | None) -> str:
        return "" if value is None else f"{value:.2f}"

    used, allocated = share.used, share.allocated
    gpus = [number(used.gpus) or "?", f"{allocated.gpus:g}"] if allocated.gpus else ["", ""]
    memory = [size(used.memory_bytes), size(allocated.memory_bytes)]
    return [number(used.cpus), number(allocated.cpus), *memory, *gpus, size(used.gpu_memory_bytes)]


def _account(report: Report) -> Table:
    def hours(used: float | None, allocated: float | None, unit: int = 1) -> Line:
        shown = "?" if used is None else format_hours(used / unit)
        return [shown if used or allocated else "", format_hours(allocated / unit) if allocated else ""]

    def row(name: Span, life: Lifetime) -> Line:
        used, allocated = life.used, life.allocated
        times = (life.run_seconds / life.attempts, life.longest_run_seconds) if life.attempts else (0, 0)
        return [
            name,
            str(life.attempts),
            *(format_duration(seconds) if seconds else "" for seconds in times),
            *hours(used.cpu_seconds, allocated.cpu_seconds),
            *hours(used.memory_byte_seconds, allocated.memory_byte_seconds, GIB),
            *hours(used.gpu_seconds, allocated.gpu_seconds),
            size(life.peak.memory_bytes),
            size(life.peak.gpu_memory_bytes),
        ]

    rows = [row(Span(runnable.name, "bold"), runnable.lifetime) for runnable in report.runnables]
    rows.append(row(Span("(total)", "dim"), report.totals.lifetime))
    costs = (">CPU-HOURS", ">OF", ">GiB-HOURS", ">OF", ">GPU-HOURS", ">OF")
    return Table(("LIFETIME", ">ATTEMPTS", ">MEAN", ">LONGEST", *costs, ">PEAK", ">GPU PEAK"), rows)


def _shares(report: Report) -> Table:
    shares: list[Line] = [
        [Span(runnable.name, "bold"), str(len(runnable.instances)), *_amounts(runnable)]
        for runnable in report.runnables
    ]
    shares.append([Span("(master)", "dim"), "", *_amounts(report.master)])
    count = sum(len(runnable.instances) for runnable in report.runnables)
    shares.append([Span("(total)", "dim"), str(count), *_amounts(report.totals)])
    return Table(("RUNNABLE", ">INSTANCES", *_AMOUNTS), shares)


def _instances(report: Report) -> Table:
    instances: list[Line] = [
        [
            f"{runnable.name}.{instance.index}",
            *_amounts(instance),
            size(instance.peak_memory_bytes),
            instance.host,
            instance.container_id,
            instance.log_level,
            str(instance.debug_port or ""),
        ]
        for runnable in report.runnables
        for instance in runnable.instances
    ]
    return Table(("INSTANCE", *_AMOUNTS, ">PEAK", "HOST", "CONTAINER", "LOG LEVEL", ">DEBUG PORT"), instances)

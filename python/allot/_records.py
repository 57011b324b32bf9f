"""What goes into a scheduler, and the decisions that come out."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

Outcome = Literal["completed", "preempted", "lost", "never_started"]


class Run(NamedTuple):
    """One attempt at a job, counted from 1; or one replica of the service of that name."""

    job: str
    attempt: int


class Slice(NamedTuple):
    """GPUs of one node. Nodes, and each node's GPUs, are numbered from 0."""

    node: int
    gpus: Sequence[int]


@dataclass(frozen=True, slots=True)
class Job:
    """A request for GPUs."""

    id: str
    _: KW_ONLY
    account: str = "default"
    user: str = ""
    gpus: int = 1
    nodes: int = 0
    """If not 0, the GPUs are spread evenly over this many."""
    model: str = ""
    """Acceptable models, best first, as in "B200|H100"."""
    priority: float = 1
    min_runtime: timedelta | None = None
    """For how long a run is protected. Zero makes the job unfunded."""
    resumable: bool = True
    """Whether it can save its work on notice. If not, give it a `time_limit`."""
    estimate: timedelta | None = None
    time_limit: timedelta | None = None
    """When you will end it."""
    cpus: float = 0
    memory_gib: float = 0
    fields: Mapping[str, str] | None = None
    """For a policy of your own to read."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Node:
    """A machine, with the keys of a scenario's [[nodes]]."""

    gpus: int
    name: str = ""
    model: str = ""
    group: str = ""
    cost: float = 1
    cpus: float | None = None
    memory_gib: float | None = None
    nvlink: Sequence[int] = ()
    numa: Sequence[int] = ()


@dataclass(frozen=True, slots=True)
class Booking:
    """Whole nodes, set aside for an account or, with none, for maintenance."""

    id: int
    _: KW_ONLY
    at: datetime
    length: timedelta
    nodes: Sequence[int]
    account: str = ""
    external: bool = False
    """Another system has made it, so nothing can refuse it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class FoundRun:
    """A run that is already going."""

    slices: Sequence[Slice]
    started: datetime
    funded: datetime | None
    """When charge and protection began: usually `started`. None if it runs unfunded."""
    deadline: datetime | None = None
    """If it has notice, the end of its grace."""
    cause: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Past:
    """What a job has been through."""

    since: datetime
    """When it began to wait."""
    attempts: int = 0
    """Its runs so far, with the one that is going."""
    worked: timedelta = timedelta()
    run: FoundRun | None = None
    held: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class PastUse:
    """Funded GPU time of runs that have ended."""

    account: str
    start: datetime
    end: datetime
    gpus: float
    """Each times its node's cost."""
    user: str = ""
    time_limit: timedelta | None = None


class Decision(NamedTuple):
    """One thing for the host to do. Read it by name, since it may gain fields."""

    action: Literal["start", "fund", "preempt"]
    run: Run
    slices: tuple[Slice, ...]
    until: datetime | None
    """The end of the grace for "preempt", and else of protection. None is never."""
    funded: bool
    replica: bool
    sequence: int
    """Counts decisions from 1, and through snapshots."""
    cause: str | None
    for_job: str | None
    for_booking: int | None

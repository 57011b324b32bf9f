"""The scheduler. Each method is one function of allot.h, and every rule is behind that."""

import json
import warnings
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import cast

from . import _native
from ._answers import (
    AccountUsage,
    Explanation,
    Migration,
    NodeState,
    RunningJob,
    WaitingJob,
    parse,
)
from ._config import Path, Settings, config_of
from ._errors import InvalidError
from ._records import Booking, Decision, FoundRun, Job, Node, Outcome, Past, PastUse, Run, Slice
from ._time import NEVER, from_ms, to_ms

_OUTCOMES = {"completed": 1, "preempted": 2, "lost": 3, "never_started": 4}


def _checked(run: Run) -> Run:
    if not isinstance(run, tuple) or len(run) != 2:
        raise TypeError(f"a run must be a Run(job, attempt), not {type(run).__name__}")
    return run


def _look_until(estimates: bool | datetime) -> int:
    return (NEVER if estimates else 0) if isinstance(estimates, bool) else to_ms(estimates)


class Scheduler:
    """Events and the time go in, and decisions come out.

    A bad, stale or repeated event raises an `Error`, and changes nothing. A time with no zone is
    local, and those that come out are in UTC. Use a scheduler from one thread at a time.
    """

    def __init__(
        self,
        path: Path | None = None,
        *,
        toml: str | None = None,
        policy: str | None = None,
        settings: Settings | None = None,
        awaits_ready: bool = False,
    ) -> None:
        """Takes the cluster and options of the scenario at `path`, or in `toml`.

        `policy` and `settings`, such as {"time_slice.grace": "2m"}, replace its own. With
        `awaits_ready`, a replica is warm once you call `set_ready`, and not before.
        """
        self._config = config_of(path, toml, policy, settings, awaits_ready)
        self._inner = _native.open(self._config)
        self._told: list[str] = []
        self._warn()

    def reconfigure(
        self,
        now: datetime,
        path: Path | None = None,
        *,
        toml: str | None = None,
        settings: Settings | None = None,
    ) -> None:
        """Takes new options, such as budgets. The policy and the nodes stay as they are.

        With no `path` or `toml`, it reads the last again; with no `settings`, it keeps the last.
        """
        given = config_of(path, toml, None, settings)
        config = self._config
        if path is not None or toml is not None:
            config = config._replace(path=given.path, toml=given.toml)
        if settings is not None:
            config = config._replace(settings=given.settings)
        self._inner.reconfigure(to_ms(now), config)
        self._config = config
        self._warn()

    def _warn(self) -> None:
        told, self._told = self._told, json.loads(self._inner.warnings())
        for line in self._told:
            if line not in told:
                warnings.warn(line, stacklevel=3)

    def decide(self, now: datetime) -> list[Decision]:
        """What to do now, in order. Deliver all events of an instant first."""
        decisions: list[Decision] = self._inner.decide(to_ms(now))
        return decisions

    def next_wakeup(self) -> datetime | None:
        """When to call `decide` if no event comes first. A time that has passed means now; None, never."""
        return from_ms(self._inner.next_wakeup())

    # Jobs and their runs.

    def submit(self, now: datetime, job: Job) -> None:
        """Queues a job. Do not use an id again while events about it may still come."""
        self._inner.submit(to_ms(now), job)

    def amend(self, now: datetime, job: Job) -> None:
        """Gives the waiting job of this id all these terms."""
        self._inner.amend(to_ms(now), job)

    def cancel(self, now: datetime, job: str) -> None:
        """Ends a waiting job at once. A running one gets notice at the next decision."""
        self._inner.cancel(to_ms(now), job)

    def hold(self, now: datetime, job: str) -> None:
        """Keeps a waiting job from starting, ranking and reserving."""
        self._inner.hold(to_ms(now), job)

    def lift_hold(self, now: datetime, job: str) -> None:
        """Lets a held job go on, with the age that it had."""
        self._inner.lift_hold(to_ms(now), job)

    def extend(
        self,
        now: datetime,
        job: str,
        *,
        min_runtime: timedelta | None = None,
        time_limit: timedelta | None = None,
    ) -> None:
        """Protects a run for longer. Both lengths count from when it was funded."""
        self._inner.extend(to_ms(now), job, min_runtime, time_limit)

    def released(self, now: datetime, run: Run, outcome: Outcome) -> None:
        """Says that a run has let go of its GPUs."""
        if outcome not in _OUTCOMES:
            raise InvalidError(f"there is no outcome {outcome!r}, only {', '.join(_OUTCOMES)}")
        self._inner.released(to_ms(now), *_checked(run), _OUTCOMES[outcome])

    def set_idle(self, now: datetime, run: Run, idle: bool = True) -> None:
        """Says whether a run leaves its GPUs idle. Once unprotected, it then yields first."""
        self._inner.set_idle(to_ms(now), *_checked(run), idle)

    def reconsider(self, now: datetime) -> None:
        """Makes the next decision look at every reservation again."""
        self._inner.reconsider(to_ms(now))

    # Nodes and bookings.

    def add_node(self, now: datetime, node: Node) -> int:
        """Returns the new node's number."""
        return cast(int, self._inner.add_node(to_ms(now), node))

    def remove_node(self, now: datetime, node: int) -> None:
        """Removes a node that has no runs. Its number is not used again."""
        self._inner.remove_node(to_ms(now), node)

    def drain(self, now: datetime, node: int, gpus: Iterable[int] | None = None) -> None:
        """Starts nothing more on a node, or on these of its GPUs."""
        self._inner.drain(to_ms(now), node, gpus)

    def fail(self, now: datetime, node: int, gpus: Iterable[int] | None = None) -> None:
        """Takes them out. Runs there get notice at once."""
        self._inner.fail(to_ms(now), node, gpus)

    def restore(self, now: datetime, node: int, gpus: Iterable[int] | None = None) -> None:
        """Undoes `drain` and `fail`."""
        self._inner.restore(to_ms(now), node, gpus)

    def set_taken(self, now: datetime, node: int, cpus: float, memory_gib: float) -> None:
        """Says how much of a node other work has from now on."""
        self._inner.set_taken(to_ms(now), node, cpus, memory_gib)

    def book(self, now: datetime, booking: Booking) -> None:
        """Sets nodes aside, unless that would break a promise or a cap."""
        self._inner.book(to_ms(now), booking)

    def cancel_booking(self, now: datetime, id: int) -> None:
        """Frees its nodes at once."""
        self._inner.cancel_booking(to_ms(now), id)

    def earliest_for(self, now: datetime, booking: Booking) -> datetime | None:
        """The first time from `booking.at` on at which it would break no promise."""
        return from_ms(self._inner.earliest_for(to_ms(now), booking))

    # Services.

    def demand(self, now: datetime, service: str, gpus: int) -> None:
        """Says how many GPUs a service's requests need from now on."""
        self._inner.demand(to_ms(now), service, gpus)

    def set_ready(self, now: datetime, replica: Run, serves: bool = True) -> None:
        """Says whether a replica serves, if the scheduler `awaits_ready`."""
        self._inner.set_ready(to_ms(now), *_checked(replica), serves)

    def set_outdated(self, now: datetime, replica: Run) -> None:
        """Has a new replica take this one's place."""
        self._inner.set_outdated(to_ms(now), *_checked(replica))

    # Work and use that the scheduler has not seen.

    def adopt(self, now: datetime, job: Job, past: Past) -> None:
        """Takes on a job with its age, its attempts and the run that it may have."""
        self._inner.adopt(to_ms(now), job, past)

    def adopt_replica(self, now: datetime, replica: Run, run: FoundRun) -> None:
        """Takes on a service's replica."""
        self._inner.adopt_replica(to_ms(now), *_checked(replica), run)

    def seed_usage(self, now: datetime, use: PastUse) -> None:
        """Tells of runs that have ended. Each call adds to the last."""
        self._inner.seed_usage(to_ms(now), use)

    def relocate(self, now: datetime, runs: Mapping[Run, Sequence[Slice]]) -> None:
        """Corrects where runs are. They move at once, so two can trade places."""
        self._inner.relocate(to_ms(now), runs.items())

    # Questions.

    def explain(self, job: str, estimates: bool | datetime = True) -> Explanation:
        """Why a job waits or was interrupted, and when it should start.

        The expected start comes from running a copy forward, which is slow. Pass False to do
        without it, or a time to look no further.
        """
        return cast(Explanation, parse(self._inner.explain(job, _look_until(estimates))))

    def waiting(self, estimates: bool | datetime = False) -> list[WaitingJob]:
        """The waiting jobs in the order of their turns. `estimates` is as in `explain`."""
        return cast(list[WaitingJob], parse(self._inner.waiting(_look_until(estimates))))

    def running(self) -> list[RunningJob]:
        """The runs and replicas that hold GPUs, in the order of their starts."""
        return cast(list[RunningJob], parse(self._inner.running()))

    def usage(self) -> list[AccountUsage]:
        """The accounts, each before those below it."""
        return cast(list[AccountUsage], parse(self._inner.usage()))

    def nodes(self) -> list[NodeState]:
        """The nodes that have not been removed."""
        return cast(list[NodeState], parse(self._inner.nodes()))

    # Snapshots and copies.

    def snapshot(self) -> bytes:
        """All the scheduler's facts, and none of its options."""
        return cast(bytes, self._inner.snapshot())

    def load(self, snapshot: bytes | bytearray | memoryview) -> None:
        """Replaces the facts with a snapshot's."""
        self._inner.load(memoryview(snapshot).tobytes())
        self._warn()

    def migrate(self, snapshot: bytes | bytearray | memoryview) -> Migration:
        """The same for one that another policy took."""
        changed: Migration = parse(self._inner.migrate(memoryview(snapshot).tobytes()))
        self._warn()
        return changed

    def copy(self) -> "Scheduler":
        """The copy goes its own way, so it can answer "what if"."""
        made = object.__new__(type(self))
        vars(made).update(vars(self), _inner=self._inner.copy())
        return made

    __copy__ = copy

"""The scheduler's rare answers. They are dicts, which may gain keys, so pandas takes lists of them."""

import json
from collections.abc import Callable
from datetime import datetime
from typing import Any, Literal, TypedDict

from ._time import from_ms


def parse(text: str) -> Any:
    return json.loads(text, object_hook=with_times)


def with_times(
    record: dict[str, Any], time_of: Callable[[int], object] = from_ms
) -> dict[str, Any]:
    """A key such as `start_s`, in seconds, becomes `start`, with `time_of` its milliseconds."""
    made = {}
    for key, value in record.items():
        is_time = key.endswith("_s") and value is not None
        made[key.removesuffix("_s")] = time_of(round(value * 1000)) if is_time else value
    return made


class Standing(TypedDict):
    account: str
    share: float
    used_gpu_hours: float
    promised_gpu_hours: float
    rank: int
    siblings: int


class Obstacle(TypedDict):
    job: str
    account: str
    gpus: int
    claim: bool
    until: datetime | None


class Explanation(TypedDict):
    """Why a job is where it is."""

    job: str
    at: datetime
    state: Literal["waiting", "running", "borrowing", "leaving"]
    cause: str
    summary: str
    account: str
    gpus: int
    free_gpus: int
    shortfall: int
    jobs_ahead: int
    expected_start: datetime | None
    not_before: datetime | None
    latest_start: datetime | None
    protected_until: datetime | None
    fits_nowhere: bool
    booking: dict[str, Any] | None
    refusal: dict[str, Any] | None
    interruption: dict[str, Any] | None
    standings: list[Standing]
    in_the_way: list[Obstacle]


class WaitingJob(TypedDict):
    job: str
    account: str
    gpus: int
    cause: str
    expected_start: datetime | None


class HeldSlice(TypedDict):
    node: int
    gpus: list[int]


class RunningJob(TypedDict):
    job: str
    attempt: int
    replica: bool
    account: str
    slices: list[HeldSlice]
    started: datetime
    funded: datetime | None
    deadline: datetime | None


class AccountUsage(TypedDict):
    """Each figure includes the accounts below. Some are None under a policy with no budgets."""

    account: str
    share: float | None
    used_gpu_hours: float | None
    promised_gpu_hours: float | None
    cap_gpu_hours: float | None
    rank: int | None
    running_gpus: int
    waiting_gpus: int
    waiting_jobs: int


class NodeState(TypedDict):
    node: int
    name: str
    model: str
    group: str
    gpus: int
    healthy: list[int]
    free: list[int]


class Migration(TypedDict):
    made_afresh: list[str]
    dropped: list[str]

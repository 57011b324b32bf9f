"""allot decides which job gets which GPUs, and when.

A `Scheduler` takes events with the time, and returns decisions. `replay` plays a workload through
one. The guide is docs/other-languages.md in allot's source.
"""

from . import _native
from ._answers import (
    AccountUsage,
    Explanation,
    HeldSlice,
    Migration,
    NodeState,
    Obstacle,
    RunningJob,
    Standing,
    WaitingJob,
)
from ._errors import (
    ConfigError,
    DuplicateError,
    Error,
    InvalidError,
    RefusedError,
    StaleError,
    TooLargeError,
    UnknownError,
)
from ._records import (
    Booking,
    Decision,
    FoundRun,
    Job,
    Node,
    Outcome,
    Past,
    PastUse,
    Run,
    Slice,
)
from ._replay import Replay, replay
from ._scheduler import Scheduler

__version__: str = _native.version()

__all__ = [
    "AccountUsage",
    "Booking",
    "ConfigError",
    "Decision",
    "DuplicateError",
    "Error",
    "Explanation",
    "FoundRun",
    "HeldSlice",
    "InvalidError",
    "Job",
    "Migration",
    "Node",
    "NodeState",
    "Obstacle",
    "Outcome",
    "Past",
    "PastUse",
    "RefusedError",
    "Replay",
    "Run",
    "RunningJob",
    "Scheduler",
    "Slice",
    "StaleError",
    "Standing",
    "TooLargeError",
    "UnknownError",
    "WaitingJob",
    "replay",
]

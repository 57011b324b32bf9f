"""Replays, as `allot simulate` makes them."""

import csv
import io
import json
import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, Protocol, runtime_checkable

from . import _native
from ._answers import with_times
from ._config import Path, Settings, config_of, encoded, written
from ._time import MILLISECOND, from_ms


@runtime_checkable
class _DataFrame(Protocol):
    def to_dict(self, orient: Literal["records"]) -> Iterable[Mapping[Any, Any]]: ...


@dataclass(frozen=True, slots=True, repr=False)
class Replay:
    """What a replay found. `pandas.DataFrame` takes `accounts` and `schedule` as they are."""

    figures: dict[str, Any]
    """The cluster's, by the keys of docs/figures.md."""
    accounts: list[dict[str, Any]]
    """A row of figures for each account."""
    schedule: list[dict[str, Any]]
    """A row for each run: job, account, start, funded, notice, end, gpus and outcome. Times are
    datetimes if the jobs have dates, in UTC if those have a zone; and else timedeltas."""


def replay(
    path: Path | None = None,
    *,
    toml: str | None = None,
    jobs: Iterable[Mapping[str, object]] | _DataFrame | Path | None = None,
    policy: str | None = None,
    settings: Settings | None = None,
) -> Replay:
    """Replays the scenario at `path`, or in `toml`.

    `jobs` replaces its job list. It is a CSV file, a data frame, or mappings with the columns of
    jobs.csv: at least id, submit, duration and gpus. `policy` and `settings` are as for `Scheduler`.
    What a reader should know, such as which jobs were rejected, comes as warnings.
    """
    text = file = None
    if isinstance(jobs, str | os.PathLike):
        file = encoded(jobs)
    elif jobs is not None:
        text = _job_list(jobs.to_dict("records") if isinstance(jobs, _DataFrame) else jobs)
    found = json.loads(_native.replay(config_of(path, toml, policy, settings), text, file))
    for note in found["notes"]:
        warnings.warn(note, stacklevel=2)

    def time_of(count: int) -> datetime | timedelta | None:
        if found["start_s"] is None:
            return count * MILLISECOND
        date = from_ms(round(found["start_s"] * 1000) + count)
        return date.replace(tzinfo=None) if date and not found["start_has_zone"] else date

    accounts = found["figures"].pop("accounts")
    return Replay(
        found["figures"],
        [{"account": name, **figures} for name, figures in accounts.items()],
        [with_times(row, time_of) for row in found["schedule"]],
    )


def _job_list(jobs: Iterable[Mapping[str, object]]) -> str:
    rows = []
    for job in jobs:
        if not isinstance(job, Mapping):
            raise TypeError(f"a job to replay is a mapping of columns, not {type(job).__name__}")
        rows.append({column: written(value) for column, value in job.items()})
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    writer = csv.DictWriter(
        text, columns or ["id", "submit", "duration", "gpus"], quoting=csv.QUOTE_ALL
    )
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()

"""Times the same events through C++, C and Python. It needs the Python package.

usage: python3 benchmarks/languages.py build/allot_benchmarks
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path

import allot

EPOCH = datetime.fromtimestamp(0, timezone.utc)


@dataclass
class Step:
    """A submit, a release or neither, and then perhaps a `decide` with so many decisions."""

    now: datetime
    decisions: int | None
    job: allot.Job | None = None
    release: tuple[allot.Run, allot.Outcome] | None = None


def read_step(line: str) -> Step:
    given = json.loads(line)
    step = Step(EPOCH + timedelta(milliseconds=given["now"]), given.get("decisions"))
    if "job" in given:
        lengths = given["lengths"].items()
        terms = {key: timedelta(milliseconds=ms) for key, ms in lengths if ms is not None}
        step.job = allot.Job(given["id"], **(given["job"] | terms))
    elif "attempt" in given:
        step.release = allot.Run(given["id"], given["attempt"]), given["outcome"]
    return step


def microseconds_of(scheduler: allot.Scheduler, step: Step) -> float:
    began = time.perf_counter_ns()
    if step.job:
        scheduler.submit(step.now, step.job)
    elif step.release:
        scheduler.released(step.now, *step.release)
    decisions = None if step.decisions is None else len(scheduler.decide(step.now))
    took = time.perf_counter_ns() - began
    if decisions != step.decisions:
        sys.exit("Python did not decide as C++ did")
    return took / 1000


def main(benchmarks: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "events")
        printed = subprocess.check_output(
            [benchmarks, "--benchmark_filter=event_c/", "--benchmark_format=json"],
            env=os.environ | {"ALLOT_EVENTS_FILE": str(file)},
        )
        native = json.loads(printed)["benchmarks"][0]
        with file.open() as lines:
            scheduler = allot.Scheduler(toml=json.loads(next(lines)))
            steps = [read_step(line) for line in lines]

    times = [microseconds_of(scheduler, step) for step in steps][-int(native["events"]) :]
    centiles = statistics.quantiles(times, n=100)
    python = {"mean": statistics.fmean(times), "p50": centiles[49], "p99": centiles[98]}
    print(f"{'µs':5}{'C++':>8}{'C':>8}{'ratio':>8}{'Python':>8}{'more':>8}")
    for name, figure in python.items():
        cpp, c = native[f"cpp_{name}_us"], native[f"c_{name}_us"]
        print(f"{name:5}{cpp:8.2f}{c:8.2f}{c / cpp:8.2f}{figure:8.2f}{figure - cpp:8.2f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])

#!/usr/bin/env python3
"""Prints a synthetic sacct export, to time allot import and a long replay.

Usage: benchmarks/history.py [JOBS] > history.txt
"""

import random
import sys
import time

HEADER = "JobID|Account|User|Partition|Submit|Eligible|Start|End|Elapsed|Timelimit|State|AllocTRES"
NEW_YEAR = 1_767_225_600
SECONDS_BETWEEN_JOBS = 30
SIZES = [1] * 60 + [2] * 12 + [4] * 12 + [8] * 12 + [16, 16, 32, 64]
LIMITS = [900, 3600, 4 * 3600, 86_400, 3 * 86_400]


def date(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def clock(seconds: int) -> str:
    days = f"{seconds // 86_400}-" if seconds >= 86_400 else ""
    return days + time.strftime("%H:%M:%S", time.gmtime(seconds))


def row(number: int, submit: int, draw: random.Random) -> str:
    user = draw.randrange(500)
    gpus = draw.choice(SIZES)
    elapsed = min(1 + int(draw.lognormvariate(7.3, 1.7)), LIMITS[-1])
    limit = next(limit for limit in LIMITS if limit >= elapsed)
    start = submit + int(draw.expovariate(1 / 600))
    nodes = (gpus + 7) // 8
    return (
        f"{number}|team-{user % 50}|user-{user}|gpu|{date(submit)}|{date(submit)}|{date(start)}|"
        f"{date(start + elapsed)}|{clock(elapsed)}|{clock(limit)}|COMPLETED|"
        f"billing={gpus * 8},cpu={gpus * 8},gres/gpu={gpus},mem={gpus * 64}G,node={nodes}"
    )


def main() -> None:
    draw = random.Random(1)
    submit = float(NEW_YEAR)
    print(HEADER)
    for number in range(1, 1 + int(sys.argv[1] if len(sys.argv) > 1 else 1_000_000)):
        submit += draw.expovariate(1 / SECONDS_BETWEEN_JOBS)
        print(row(number, int(submit), draw))


if __name__ == "__main__":
    main()

"""allot's promises, kept through Slurm."""

import re
import subprocess
import time
from pathlib import Path

from accounting import start_accounting
from site_under_test import ALICE, BOB, WORKER, Site, until

MINIMUM = 3
SHORT_SLICES = f"""
[time_slice]
max_min_runtime = {MINIMUM}
grace = 2
"""

# Counts to 40 in steps of a quarter second. It saves only on notice.
TRAINER = """#!/bin/bash
step=$(cat checkpoint 2>/dev/null || echo 0)
echo "$step" >> began_at
trap 'echo "$step" > checkpoint; exit 143' TERM
while ((step < 40)); do
  sleep 0.25
  # Without this, a slow machine could finish before its notice.
  [[ -e checkpoint ]] || ((step < 39)) && ((++step))
done
echo "$step" > result
"""


def test_two_backlogged_accounts_get_their_shares(site: Site) -> None:
    site.start_allot('[budgets]\nbig = "75%"\nsmall = "25%"\n' + SHORT_SLICES)
    jobs = {
        site.sbatch(f"--gpus=4 --account={account} --time-min=1", user=user): account
        for _ in range(12)
        for account, user in (("small", BOB), ("big", ALICE))
    }
    until("the cluster is full", lambda: site.count("running") == 8)
    time.sleep(40)
    site.stop_allot()
    end = time.time()

    # The jobs and the controller keep the time here, not allot.
    held = {"big": 0.0, "small": 0.0}
    stopped = 0
    for job, account in jobs.items():
        starts = [when for who, when in site.allocations() if who == job]
        for start, next_start in zip(starts, [*starts[1:], end], strict=False):
            stops = [when for when in site.times(job, "stop") if start < when < next_start]
            assert not stops or stops[0] - start >= MINIMUM, f"job {job} was cut in its minimum"
            held[account] += min([*stops, next_start]) - start
            stopped += len(stops)
    share = 100 * held["big"] / sum(held.values())
    print(f"big got {share:.1f}%, with {stopped} preemptions")
    assert stopped > 0
    assert abs(share - 75) <= 5


def test_a_wide_job_gets_whole_nodes_through_a_stream_of_small_ones(site: Site) -> None:
    # No small job is ever interrupted here, so only a reservation can make room.
    site.start_allot('[time_slice]\nmax_min_runtime = "1m"\n')
    small = site.sbatch(
        "--array=1-900 --gpus=1 --account=small", "--wrap=sleep $((3 + SLURM_ARRAY_TASK_ID % 5))"
    )
    until("small jobs are on every node", lambda: site.count("running") > 24)
    wide = site.sbatch("--gpus=16 --account=wide", user=BOB)
    site.runs(wide)
    site.is_known_as(wide, "running")
    assert re.fullmatch(r"n\d:0-7 n\d:0-7", site.entry(wide)["on"])
    assert site.field(f"{small}_900", "State") == "PENDING"
    assert site.count("cancelled") == 0


def test_a_preempted_job_resumes_from_its_checkpoint(site: Site) -> None:
    site.start_allot(SHORT_SLICES)
    Path("train.sh").write_text(TRAINER)
    trainer = site.sbatch("--gpus=24 --account=a --time-min=1 --time=90", "train.sh")
    stubborn = site.sbatch(
        "--gpus=8 --account=a --time-min=1", "--wrap=trap '' TERM; sleep 1000", user=BOB
    )
    until("both run", lambda: site.count("running") == 2 and Path("began_at").exists())
    urgent = site.sbatch("--gpus=32 --account=b", "--wrap=true")
    site.reaches(urgent, "COMPLETED")
    until("the trainer is done", Path("result").exists)

    first, second = Path("began_at").read_text().split()
    assert first == "0" and second == Path("checkpoint").read_text().strip() != "0"
    assert site.field(trainer, "TimeLimit") == "1:30:00"
    site.reaches(stubborn, "RUNNING")
    assert site.field(stubborn, "RestartCnt") == "1"


def test_notice_reaches_every_kind_of_job_and_leaves_it_time_to_save(site: Site) -> None:
    site.start_allot(SHORT_SLICES.replace("grace = 2", "grace = 12"))
    options = "--gpus=4 --account=a --time-min=1"
    scripts = ["srun worker.sh 3", "exec ./worker.sh 3", "trap : TERM; ./worker.sh 3"]
    batch = [site.sbatch(options, f"--wrap={script}") for script in scripts]
    array = site.sbatch(f"{options} --array=1-2", "--wrap=srun worker.sh 3")
    dependents = [site.sbatch(f"--dependency=afterok:{job}") for job in [*batch, array]]
    step = subprocess.Popen(["srun", "--gpus=4", "--account=a", "worker.sh", "3"], user=ALICE)
    shell = subprocess.Popen(
        ["salloc", "--gpus=4", "--account=a", "sleep", "1000"], user=ALICE, stderr=subprocess.PIPE
    )

    def events(kind: str) -> int:
        return Path("events").read_text().count(kind)

    until("all run", lambda: site.count("running") == 7 and events("start") == 6)
    site.reaches(site.sbatch("--gpus=32 --account=b", "--wrap=true", user=BOB), "COMPLETED")
    assert events("save") == 6
    assert step.wait() == 0 and site.count("cancelled") == 1
    assert shell.stderr is not None and any(b"will cancel it" in line for line in shell.stderr)
    shell.kill()
    until("the batch jobs run again", lambda: events("start") == 11)
    assert {site.field(job, "Reason") for job in dependents} == {"Dependency"}


def test_notice_reaches_a_script_whose_owner_has_looked_in(site: Site) -> None:
    site.only_nodes("n1")
    site.start_allot(SHORT_SLICES.replace("grace = 2", "grace = 20"))
    job = site.sbatch("--gpus=8 --time-min=1", "worker.sh", "5")
    site.runs(job)
    look = subprocess.Popen(["srun", f"--jobid={job}", "--overlap", "sleep", "500"], user=ALICE)
    until("it has a step", lambda: f"{job}.0" in site.run("squeue", "--steps"))
    site.reaches(site.sbatch("--gpus=8", "--wrap=true", user=BOB), "COMPLETED")
    assert len(site.times(job, "save")) == 1 and look.wait() != 0


def test_notice_is_the_signal_that_a_job_asked_for(site: Site) -> None:
    start_accounting(site)
    site.start_allot(SHORT_SLICES.replace("grace = 2", "grace = 20"))
    saver = WORKER.replace("TERM", "USR1")
    Path("saver.sh").write_text(saver)
    Path("saver.sh").chmod(0o755)
    Path("batch.sh").write_text(saver.replace("\n", "\n#SBATCH --signal=B:USR1@90\n", 1))
    jobs = [
        site.sbatch("--gpus=8", "batch.sh"),
        site.sbatch("--gpus=8 --signal=B:USR1@90", "saver.sh"),
        site.sbatch("--gpus=8 --signal=SIGUSR1@90 --time-min=1", "--wrap=srun saver.sh"),
    ]
    for job in jobs:
        site.runs(job)
    site.reaches(site.sbatch("--gpus=32", "--wrap=true", user=BOB), "COMPLETED")
    for job in jobs:
        assert len(site.times(job, "save")) == 1, job
        site.runs(job, times=2)


def test_a_drained_node_empties_unaided_and_a_failed_one_returns(site: Site) -> None:
    site.start_allot(SHORT_SLICES)
    resumable = site.sbatch("--gpus=4 --time-min=1")
    site.runs(resumable)
    node = site.field(resumable, "NodeList")
    plain = site.sbatch(f"--gpus=4 --nodelist={node} --no-requeue")
    site.runs(plain)

    site.run("scontrol", "update", f"NodeName={node}", "State=DRAIN", "Reason=test")
    site.runs(resumable, times=2)
    assert (
        site.run("sinfo", "--noheader", f"--nodes={node}", "-p", "gpu", "--format=%T") == "drained"
    )
    assert len(site.times(plain, "stop")) == len(site.times(plain, "start")) == 1

    other = site.field(resumable, "NodeList")
    site.run("scontrol", "update", f"NodeName={other}", "State=DOWN", "Reason=test")
    whole = site.sbatch("--gpus=24", user=BOB)
    site.shows(whole, "drained, down")
    site.run("scontrol", "update", f"NodeName={node},{other}", "State=RESUME")
    site.runs(whole)
    site.runs(resumable, times=3)


def test_a_job_that_cannot_checkpoint_runs_to_its_time_limit(site: Site) -> None:
    config = SHORT_SLICES + 'max_time_limit = "1h"\n'
    site.start_allot(config)
    limited = site.sbatch("--gpus=8 --account=a --time=1 --no-requeue")
    extended = site.sbatch("--gpus=8 --account=a --time=1")
    unlimited = site.sbatch("--gpus=8 --account=a --time=UNLIMITED")
    site.is_known_as(unlimited, "running")
    assert "a --time of at most 1h" in site.allot("why", unlimited).lower()
    site.run("scontrol", "update", "PartitionName=gpu", "MaxTime=30")
    by_partition = site.sbatch("--gpus=8 --account=a")
    jobs = [limited, extended, unlimited, by_partition]
    for job in jobs:
        site.runs(job)
        site.is_known_as(job, "running")
    assert "last resort" not in site.allot("why", by_partition)

    # A drain ends every job that it may.
    site.run("scontrol", "update", "NodeName=n[1-4]", "State=DRAIN", "Reason=test")
    until("the job with no limit has notice", lambda: site.times(unlimited, "stop"))
    site.stop_allot()
    site.start_allot(config)
    site.run("scontrol", "update", f"JobId={extended}", "TimeLimit=2:00:00")
    until("Slurm ends it", lambda: site.field(limited, "State") == "TIMEOUT", seconds=150)
    assert site.entry(extended)["protected_until_s"] > time.time() + 3600
    assert [site.field(job, "State") for job in (extended, by_partition)] == ["RUNNING"] * 2
    assert [job for job in jobs if f"gave job {job} notice" in site.log()] == [unlimited]


def test_nodes_can_join_and_leave_the_partition(site: Site) -> None:
    site.run("scontrol", "update", "PartitionName=gpu", "Nodes=n1")
    site.start_allot()
    site.runs(site.sbatch("--gpus=8"))
    second = site.sbatch("--gpus=8", "--wrap=true")
    site.shows(second, "too few GPUs")
    site.run("scontrol", "update", "PartitionName=gpu", "Nodes=n[1-2]")
    site.reaches(second, "COMPLETED")

    site.run("scontrol", "update", "PartitionName=gpu", "Nodes=n1")
    site.shows(site.sbatch("--gpus=8"), "too few GPUs")
    assert "did not start" not in site.log()


def test_gangs_keep_their_shape_and_their_switch(site: Site) -> None:
    site.start_allot()
    site.runs(site.sbatch("--gpus=h100:1 --nodelist=n1"))
    for options, gpus in {
        "--gpus=16": "n3:0-7 n4:0-7",
        "--nodes=2 --gpus=8": "n1:1-4 n2:0-3",
        "--nodes=2 --gpus=8 --cpus-per-task=2": "n1:1-4 n2:0-3",
        "--nodes=2 --gpus=8 --cpus-per-task=2 --ntasks-per-node=4": "n1:1-4 n2:0-3",
        "--nodes=2 --ntasks=8 --gpus-per-task=h100:1": "n1:1-4 n2:0-3",
        "--nodes=2 --gpus=h100:8 --ntasks-per-gpu=1": "n1:1-4 n2:0-3",
        "--nodes=2-4 --gres=gpu:3": "n1:1-3 n2:0-2",
        "--gpus=1": "n1:1",
        "--gpus=1 --exclusive": "n2:0-7",
    }.items():
        assert site.gpus_for(options) == gpus, options
    assert "did not start" not in site.log()

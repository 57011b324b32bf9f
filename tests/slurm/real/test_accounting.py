"""Past use and past waits, as slurmdbd keeps them."""

import csv
import time
from pathlib import Path

from accounting import start_accounting
from site_under_test import BOB, Site, until


def test_sacct_seeds_the_ledger_once(site: Site) -> None:
    start_accounting(site)
    site.use_plugin(False)
    past = site.sbatch("--gpus=8 --nodes=2 --array=1-2", "--wrap=srun sleep 4")

    def elapsed() -> list[str]:
        flags = "--noheader --allocations --state=completed --starttime=now-1hours --endtime=now"
        return site.run("sacct", *flags.split(), f"--jobs={past}", "--format=ElapsedRaw").split()

    until("sacct has both tasks", lambda: len(elapsed()) == 2)
    time.sleep(1)
    site.use_plugin(True)
    config = '[budgets]\n"language/pretrain" = 1\nvision = 1\n[time_slice]\nmax_min_runtime = 2\n'
    for _ in range(2):
        site.stop_allot()
        site.start_allot(config)
        charged = 3600 * site.account("language/pretrain")["used_gpu_hours"]
        assert abs(charged - 8 * sum(map(int, elapsed()))) < 1
    assert site.log().count("from sacct: 2") == 1

    # Each user's default account names the budget.
    victim = site.sbatch("--gpus=32 --time-min=1 --nice=5")
    site.runs(victim)
    other = site.sbatch("--gpus=8", "--wrap=true", user=BOB)
    assert site.attempt("scontrol", "release", other, user=BOB).returncode != 0
    site.reaches(other, "COMPLETED")
    assert site.entry(other)["account"] == "vision"
    site.runs(victim, times=2)


def test_history_under_allot_imports_with_its_true_waits(site: Site) -> None:
    start_accounting(site)
    site.start_allot()
    first = site.sbatch("--gpus=32 --time=10", "--wrap=sleep 12")
    site.reaches(first, "RUNNING")
    second = site.sbatch("--gpus=32 --time=10", "--wrap=sleep 2", user=BOB)
    # The wait for a dependency is not the scheduler's.
    third = site.sbatch(f"--gpus=1 --time=10 --dependency=afterok:{second}", "--wrap=sleep 2")
    site.reaches(third, "COMPLETED")
    jobs = (first, second, third)
    submitted, started, ended = (
        {job: int(site.field(job, name)) for job in jobs}
        for name in ("SubmitTime", "StartTime", "EndTime")
    )
    assert started[second] - submitted[second] >= 8

    def export() -> str:
        columns = "JobID,Account,User,Submit,Eligible,Start,End,State,AllocTRES,AdminComment"
        flags = "-a -X -D -P -S now-1hours -E now -o"
        return site.run("env", "-u", "SLURM_TIME_FORMAT", "sacct", *flags.split(), columns)

    until("sacct has them all", lambda: export().count("COMPLETED") == 3)
    Path("history.txt").write_text(export() + "\n")
    site.allot("import", "history.txt", "--scenario", "past")
    with Path("past/jobs.csv").open() as lines:
        waits = {
            row["id"]: float(row["observed_start"]) - float(row["submit"])
            for row in csv.DictReader(lines)
        }
    # allot sees a job, and its dependency's end, up to a cycle late.
    assert waits[second] >= started[second] - submitted[second] - 4
    assert waits[third] <= started[third] - ended[second] + 1


def test_json_of_sacct_imports_as_its_table_does(site: Site) -> None:
    start_accounting(site)
    site.use_plugin(False)
    site.sbatch("--gpus=2 --cpus-per-task=2 --mem=100M --time=10", "--wrap=srun sleep 2")
    site.sbatch("--gpus=8 --nodes=2 --array=0-1", "--wrap=sleep 2; exit 3", user=BOB)
    site.sbatch("--gpus=1 --time=5 : --gpus=2 --time=5", "--wrap=sleep 2")
    site.sbatch("--time=5", "--wrap=sleep 2")
    site.sbatch("--gpus=1 --begin=now+30minutes --array=1-3")
    stopped = site.sbatch("--gpus=1 --time=7 --requeue")
    site.runs(stopped)
    time.sleep(2)
    site.run("scontrol", "requeue", stopped)
    site.reaches(stopped, "PENDING")
    site.run("scontrol", "update", f"jobid={stopped}", "StartTime=now")
    site.runs(stopped, times=2)
    time.sleep(2)
    site.run("scancel", stopped)

    def export(*flags: str) -> str:
        # With a time format of the site's own, 22.05 answers --json with an error.
        span = ["-a", "-D", "-S", "now-1hours", "-E", "now+1hours"]
        return site.run("env", "-u", "SLURM_TIME_FORMAT", "sacct", *span, *flags)

    def table() -> str:
        columns = "JobID,Account,User,Submit,Eligible,Start,End,Elapsed,Timelimit,State,AllocTRES"
        return export("-X", "-P", "-o", columns)

    def have_ended() -> bool:
        rows = table()
        return [rows.count(state) for state in ("COMPLETED", "FAILED", "CANCELLED")] == [4, 2, 1]

    until("sacct has them all", have_ended)
    Path("history.txt").write_text(table() + "\n")
    Path("history.json").write_text(export("--json") + "\n")
    from_table, from_json = (
        site.run(str(site.program), "import", file) for file in ("history.txt", "history.json")
    )
    assert from_json == from_table
    jobs = list(csv.DictReader(from_json.splitlines()))
    outcomes = sorted(job["observed_outcome"] for job in jobs)
    assert outcomes == ["cancelled", *["completed"] * 3, "failed", "failed", "interrupted"]
    first = [jobs[0][name] for name in ("time_limit", "cpus", "memory_gib")]
    assert first == ["600", "2", "0.097656"]

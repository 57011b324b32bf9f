"""No job is lost, charged twice or held for ever."""

import os
import signal
import time
from pathlib import Path

from site_under_test import ALICE, BOB, Site, until

LONG_GRACE = '[time_slice]\nmax_min_runtime = 1\ngrace = "5m"\n'


def assert_charged_once(site: Site, job: str, account: str, gpus: int) -> None:
    """Cancels the job. Slurm keeps whole seconds, and allot charges until it sees the end."""
    site.attempt("scancel", job)
    until("allot has seen it end", lambda: site.account(account)["running_gpus"] == 0)
    start, end = (int(site.field(job, name)) for name in ("StartTime", "EndTime"))
    charged = 3600 * site.account(account)["used_gpu_hours"] / gpus
    assert end - start - 1.1 <= charged <= time.time() - start


def test_allot_and_slurmctld_can_restart(site: Site) -> None:
    site.start_allot()
    first, second = site.sbatch("--gpus=16 --account=a"), site.sbatch("--gpus=8 --account=b")
    site.runs(first)
    site.runs(second)
    third = site.sbatch("--gpus=16 --account=c")
    site.is_known_as(first, "running")
    site.is_known_as(second, "running")
    protected_until = site.entry(second)["protected_until_s"]
    time.sleep(5)

    site.stop_allot(signal.SIGKILL)
    site.run("scancel", first)
    site.reaches(first, "CANCELLED")
    late = site.sbatch("--gpus=32", "--wrap=true", user=BOB)
    site.run("scontrol", "hold", late, user=BOB)
    site.start_allot()
    assert site.entry(second)["protected_until_s"] == protected_until
    assert_charged_once(site, first, "a", 16)
    site.runs(third)

    def allot_still_answers() -> None:
        until("allot tells of it", lambda: "failed" in str(site.ask("queue")["warnings"]))
        assert site.entry(second)["state"] == "running"

    site.restart_controller(meanwhile=allot_still_answers)
    until("allot is back in touch", lambda: "failed" not in str(site.ask("queue")["warnings"]))
    assert_charged_once(site, second, "b", 8)
    assert_charged_once(site, third, "c", 16)
    site.run("scontrol", "release", late, user=BOB)
    site.reaches(late, "COMPLETED")
    assert len(site.allocations()) == 4


def test_a_job_that_exits_on_notice_while_allot_is_down_comes_back(site: Site) -> None:
    # With the epilog, allot would have nothing left to do.
    (site.folder / "allot-epilog").write_text("#!/bin/sh\n")
    site.start_allot(LONG_GRACE)
    script = "trap 'touch noticed' TERM; touch ready; until [ -e go ]; do sleep 0.2; done"
    victim = site.sbatch("--gpus=32 --time-min=1", f"--wrap={script}")
    until("it is ready", Path("ready").exists)
    other = site.sbatch("--gpus=1", "--wrap=true", user=BOB)
    until("it has notice", Path("noticed").exists)
    site.stop_allot(signal.SIGKILL)
    Path("go").touch()
    site.reaches(victim, "COMPLETED")

    site.start_allot(LONG_GRACE)
    site.reaches(other, "COMPLETED")
    until("it has run again", lambda: [job for job, _ in site.allocations()].count(victim) == 2)


def test_a_job_that_is_cancelled_on_notice_stays_cancelled(site: Site) -> None:
    site.start_allot(LONG_GRACE)
    victim = site.sbatch("--gpus=32 --time-min=1", "worker.sh", "1000")
    site.runs(victim)
    other = site.sbatch("--gpus=1", "--wrap=true", user=BOB)
    until("it has notice", lambda: site.times(victim, "stop"))
    site.run("scancel", victim, user=ALICE)
    site.reaches(other, "COMPLETED")
    site.reaches(victim, "CANCELLED")


def test_a_controller_that_hangs_only_delays(site: Site) -> None:
    site.start_allot()
    running = site.sbatch("--gpus=8")
    site.is_known_as(running, "running")
    # It freezes just as a release is sent, and reads that after scontrol has given up.
    site.stand_in(
        "scontrol",
        f'[[ $1 == release ]] && rm "$0" && kill -STOP {site.controller()}; exec $real "$@"',
    )
    job = site.sbatch("--gpus=8 --account=a")
    until("allot tells of it", lambda: "`scontrol release" in site.log())
    assert site.entry(running)["state"] == "running"
    os.kill(site.controller(), signal.SIGCONT)
    site.is_known_as(job, "running")
    assert len(site.allocations()) == 2
    assert_charged_once(site, job, "a", 8)


def test_slow_and_failing_commands_only_delay(site: Site) -> None:
    site.start_allot()
    site.stand_in(
        "squeue",
        f"""cd {site.work}; touch stuck
        until [ -e go ]; do sleep 0.1; done
        $real "$@" | head -c -3""",
    )
    until("a query hangs", Path("stuck").exists)
    job = site.sbatch("--gpus=1")
    assert site.ask("queue")["jobs"] == []
    Path("go").touch()
    until("half an answer is refused", lambda: "listing" in str(site.ask("queue")["warnings"]))

    # The first release fails. The second works, but says that it failed.
    site.stand_in(
        "scontrol",
        f"""cd {site.work}
        [[ $1 == release ]] || exec $real "$@"
        if [[ -e refused ]]; then $real "$@"; else touch refused; fi
        echo 'Socket timed out' >&2; exit 1""",
    )
    (site.stand_ins / "squeue").unlink()
    site.is_known_as(job, "running")
    assert len(site.allocations()) == 1
    assert "Socket timed out" in site.log()


def test_jobs_started_requeued_and_cancelled_behind_its_back(site: Site) -> None:
    site.start_allot("[budgets]\nbig = 1\n")
    # allot refuses this account, so it would never have started the job.
    forced = site.sbatch("--gpus=32 --account=stranger")
    site.shows(forced, "refused")

    def starts_on_release() -> bool:
        """allot holds it again if it looks before Slurm does."""
        site.attempt("scontrol", "release", forced)
        return bool(site.times(forced, "start"))

    until("the administrator has won", starts_on_release)
    site.is_known_as(forced, "running")
    assert site.account("stranger")["running_gpus"] == 32

    cancelled, next_up = (
        site.sbatch("--gpus=32 --account=big"),
        site.sbatch("--gpus=8 --account=big"),
    )
    site.is_known_as(cancelled, "waiting")
    site.run("scancel", cancelled, forced, user=ALICE)
    site.runs(next_up)

    site.run("scontrol", "update", "PartitionName=gpu", "State=DOWN")
    site.stop_allot()
    site.run("scontrol", "requeue", next_up, user=ALICE)
    sooner = site.attempt("scontrol", "update", f"JobId={next_up}", "StartTime=now", user=ALICE)
    assert "denied" in sooner.stderr
    site.start_allot("[budgets]\nbig = 1\n")
    until("it is held again", lambda: site.field(next_up, "PriorityLong") == "0")
    assert site.field(next_up, "ReqNodes") == ""
    site.run("scontrol", "update", "PartitionName=gpu", "State=UP")
    site.runs(next_up, times=2)


def test_no_job_name_confuses_allot_or_reaches_a_shell(site: Site) -> None:
    site.use_plugin(False)
    forged = (
        "\nJobId=1 JobName=x\n   SubmitTime=1 EligibleTime=1\n"
        "     Nodes=n1 CPU_IDs=0 Mem=1 GRES=gpu:h100:8(IDX:0-7)\n   MinCPUsNode=1\n\nJobId=2 "
    )
    texts = ["plain", forged, "a|b,c\t~~\n7 n1", "$(touch pwned); `touch pwned`", "\x1b[2J\udcff"]
    jobs = [
        site.sbatch("--gpus=2", f"--job-name={text}", f"--comment={text}", "worker.sh")
        for text in texts
    ]
    held = site.sbatch("--gpus=2 --hold", f"--comment={texts[3]}", "worker.sh")
    until("all run", lambda: site.count("running") == len(jobs))
    site.use_plugin(True)
    site.start_allot()

    until("allot has them all", lambda: site.account(ALICE)["running_gpus"] == 2 * len(jobs))
    assert len({site.entry(job)["on"] for job in jobs}) == len(jobs)
    assert [site.entry(job)["name"] for job in jobs[:4]] == texts[:4]
    assert "\x1b" not in site.allot("queue")
    site.shows(held, "its owner holds it")
    assert site.field(held, "Comment") == "[held]" + texts[3]
    assert not Path("pwned").exists() and not Path("/pwned").exists()

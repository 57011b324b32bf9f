"""The way in, from a check to full control, the way from release 1, and the way out."""

import os
import shutil
import subprocess
import time
from pathlib import Path

from site_under_test import ALICE, BOB, Site, skip, until

SHORT_SLICES = '[time_slice]\nmax_min_runtime = 2\ngrace = 2\nmax_time_limit = "1h"\n'


def check(site: Site, config: str = "") -> subprocess.CompletedProcess[str]:
    Path("check.toml").write_text(config)
    return site.attempt(str(site.program), "serve", "--slurm=gpu", "--check", "--config=check.toml")


def test_a_check_names_what_is_amiss_and_changes_nothing(site: Site) -> None:
    calls = site.folder / "calls"
    for name in ("scontrol", "scancel", "sbatch"):
        site.stand_in(name, f'echo {name} "$@" >> {calls}; exec $real "$@"')
    job = site.sbatch("--gpus=1 --account=stranger")
    os.environ["PATH"] = f"{site.stand_ins}:{os.environ['PATH']}"
    found = check(site)
    assert found.returncode == 0 and "problem" not in found.stdout, found
    assert "MaxTime (none) is above max_time_limit (7d)" in found.stdout
    assert "the partition other shares nodes" in found.stdout
    assert all(" show " in call for call in calls.read_text().splitlines())
    assert not Path(os.environ["ALLOT_STATE"]).exists()
    assert site.field(job, "admin_comment") == "allot: new"

    found = check(site, "[budgets]\nlab = 1\n")
    assert found.returncode == 1 and f"the jobs of {ALICE} would be refused" in found.stdout
    site.run("scontrol", "update", "PartitionName=gpu", "MaxTime=2-0")
    assert "max_time_limit" not in check(site).stdout
    site.edit("job_submit.lua", 'partition = "gpu"', 'partition = "gpus"')
    assert "problem: " in check(site).stdout and "another partition" in check(site).stdout
    site.use_plugin(False)
    found = check(site)
    assert found.returncode == 1 and "lacks JobSubmitPlugins=lua" in found.stdout


def test_a_job_that_could_be_ended_is_told_so(site: Site) -> None:
    site.only_nodes("n1")
    site.start_allot('[time_slice]\nmax_time_limit = "1d"\n')
    running, waiting = site.sbatch("--gpus=8 --time=2-0"), site.sbatch("--gpus=8 --time=2-0")
    safe = site.sbatch("--gpus=8 --time=1-0 --nice=9")
    site.runs(running)
    for job in (running, waiting):
        site.shows(job, "it could be ended after 8h, since it has no time limit of 1d or less")
    site.shows(safe, "GPUs")
    assert "ended" not in site.field(safe, "admin_comment")


def test_order_only_follows_the_budgets_and_interrupts_nobody(site: Site) -> None:
    site.only_nodes("n1")
    config = "[budgets]\na = 1\nb = 1\n" + SHORT_SLICES
    site.start_allot(config, "--order-only")
    hog = site.sbatch("--gpus=8 --account=a --time-min=1 --time=30")
    site.runs(hog)
    earlier = site.sbatch("--gpus=8 --account=a --time-min=1")
    starved = site.sbatch("--gpus=8 --account=b --time-min=1", user=BOB)
    site.lets_cycles_pass(8)
    site.run("scancel", hog)
    site.runs(starved)
    assert site.field(earlier, "State") == "PENDING"

    # What started on those terms keeps them under full control.
    site.stop_allot()
    site.start_allot(config.replace("b = 1", "b = 0.001"))
    site.lets_cycles_pass(8)
    assert "will not interrupt" in site.allot("why", starved)
    assert "notice" not in site.log() and not site.times(starved, "stop")


def test_order_only_starts_a_resumable_job_within_the_partitions_limit(site: Site) -> None:
    site.run("scontrol", "update", "PartitionName=gpu", "MaxTime=1-0")
    site.start_allot("", "--order-only")
    job = site.sbatch("--gpus=8 --time-min=30 --time=7-0")
    site.runs(job)
    assert site.field(job, "TimeLimit") == "1-00:00:00"
    assert "did not start" not in site.log()


def test_jobs_from_before_the_switch_keep_their_terms(site: Site) -> None:
    site.use_plugin(False)
    old = [
        site.sbatch(f"--gpus=8 --account=a {terms}")
        for terms in ("--requeue --time=7-0", "--time=UNLIMITED", "--time-min=1 --time=30")
    ]
    for job in old:
        site.runs(job)
    site.use_plugin(True)
    site.start_allot(SHORT_SLICES)
    Path("long.sh").write_text(
        Path("worker.sh").read_text().replace("\n", "\n#SBATCH --requeue\n", 1)
    )
    new = site.sbatch("--gpus=8 --account=a --time=7-0", "long.sh")
    site.runs(new)
    site.shows(site.sbatch("--gpus=32 --account=b", user=BOB), "allot: ")

    # A drain interrupts all that it may. A job that asked for a requeue gets one.
    site.run("scontrol", "update", "NodeName=n[1-4]", "State=DRAIN", "Reason=test")
    until("the new job is back in the queue", lambda: site.field(new, "RestartCnt") == "1")
    site.lets_cycles_pass()
    assert [site.field(job, "State") for job in [*old, new]] == ["RUNNING"] * 3 + ["PENDING"]
    assert not any(site.times(job, "stop") for job in old)


def test_a_site_shadows_then_switches_over_then_hands_back(site: Site) -> None:
    config = '[budgets]\na = 1\nb = 1\n[time_slice]\nmax_min_runtime = 2\ngrace = "10m"\n'
    site.use_plugin(False)
    calls = site.folder / "calls"
    for name in ("scontrol", "scancel", "sbatch"):
        site.stand_in(name, f'echo {name} "$@" >> {calls}; exec $real "$@"')
    site.start_allot(config, "--shadow")
    squatter = site.sbatch("--gpus=32 --account=a --time-min=1")
    site.runs(squatter)
    starved = site.sbatch("--gpus=8 --account=b", user=BOB)

    def report() -> dict[str, dict[str, object]]:
        return {job["label"]: job for job in site.ask("shadow")["jobs"]}

    until("allot would have made room", lambda: starved in report())
    assert report()[squatter]["in_favour_of"] == f"job {starved}"
    assert report()[squatter]["slurm_nodes"] == report()[squatter]["allot_nodes"] == "n1,n2,n3,n4"
    assert report()[starved]["slurm_start_s"] is None
    assert "interrupted 1" in site.allot("shadow")
    assert all(" show " in call for call in calls.read_text().splitlines())
    assert not site.times(squatter, "stop")

    site.stop_allot()
    now = int(time.time())
    Path("history").write_text(
        "JobID|Account|User|Partition|Start|End|AllocTRES\n"
        f"900|b|{BOB}|gpu|{now - 7200}|{now - 3600}|cpu=8,gres/gpu=8\n"
    )
    own = site.sbatch("--gpus=1 --account=b --hold")
    site.use_plugin(True)
    for _ in range(2):
        site.stop_allot()
        site.start_allot(config, "--sacct", "history")
        assert abs(site.account("b")["used_gpu_hours"] - 8) < 0.01
    site.shows(starved, "allot: ")
    site.shows(own, "its owner holds it")
    array = site.sbatch("--gpus=1 --account=b --array=1-3")
    site.shows(array, "allot: ")
    # Slurm answers each change to such a job with an error.
    site.shows(site.sbatch("--gpus=1 --account=b --cpus-per-task=100"), "allot: ")

    assert site.attempt(str(site.program), "hand-back", "gpu").returncode == 1
    site.stop_allot()
    site.use_plugin(False)
    assert site.allot("hand-back", "gpu").endswith(": 6")
    assert site.allot("hand-back", "gpu").endswith(": 0")
    site.run("scancel", squatter)
    until("Slurm runs them", lambda: site.count("running") == 4)
    assert site.field(starved, "admin_comment") in ("", "(null)")
    site.run("scontrol", "release", own, user=ALICE)
    site.runs(own)


def test_hand_back_lists_the_jobs_that_stay_held(site: Site) -> None:
    site.only_nodes("n1")
    site.start_allot()
    site.runs(site.sbatch("--gpus=8"))
    site.only_nodes("n[1-3]")
    site.run("scontrol", "update", "NodeName=n[2-3]", "State=DRAIN", "Reason=test")
    gang = site.sbatch("--ntasks=16 --ntasks-per-node=8 --gres=gpu:8")
    stuck = site.sbatch("--gpus=1", user=BOB)
    site.lets_cycles_pass()
    site.stop_allot()
    site.use_plugin(False)

    # This release says that it worked.
    site.stand_in("scontrol", f'[[ "$*" == "release {stuck}" ]] || exec $real "$@"')
    path = f"PATH={site.stand_ins}:{os.environ['PATH']}"
    done = site.attempt("env", path, str(site.program), "hand-back", "gpu")
    assert done.returncode == 1
    assert f"to Slurm: 1\nNot handed back:\n  {stuck} of {BOB} is still held" in done.stdout
    assert site.allot("hand-back", "gpu").endswith(": 1")
    site.run("scancel", "--state=running", f"--user={ALICE}")
    site.run("scontrol", "update", "NodeName=n[2-3]", "State=RESUME")
    site.runs(gang)
    site.runs(stuck)


def test_a_daemon_takes_over_from_release_1(site: Site) -> None:
    """Release 1 knows only Slurm 22.05, so elsewhere a stand-in drops the flag that has gone."""
    if "ALLOT_RELEASE_1" not in os.environ:
        skip("ALLOT_RELEASE_1 does not name the folder that tests/release_1.sh made")
    old = Path(os.environ["ALLOT_RELEASE_1"])
    config = "[budgets]\na = 1\nb = 1\n[time_slice]\nmax_min_runtime = 300\ngrace = 2\n"
    shutil.copy(old / "source/packaging/slurm/job_submit.lua", site.folder)
    site.restart_controller()
    if site.release() > (22, 5):
        site.stand_in("squeue", 'exec $real "${@/--array-unique/--all}"')
    site.only_nodes("n1")
    new, site.program = site.program, old / "allot"
    site.start_allot(config)
    past = site.sbatch("--gpus=8 --account=b", "--wrap=sleep 3")
    site.is_known_as(past, "completed")
    running = site.sbatch("--gpus=8 --account=a --time-min=4 --time=60")
    site.is_known_as(running, "running")
    waiting = site.sbatch("--gpus=4 --account=b --nice=3 --nodelist=n1", user=BOB)
    held = site.sbatch("--gpus=4 --account=b --hold")
    site.shows(held, "its owner holds it")
    used, protected = site.account("b")["used_gpu_hours"], site.entry(running)["protected_until_s"]
    site.stop_allot()

    site.program = new
    (site.stand_ins / "squeue").unlink(missing_ok=True)
    assert "is from an earlier allot" in check(site).stdout
    site.start_allot(config)
    assert used > 0 and abs(site.account("b")["used_gpu_hours"] - used) < used / 100
    assert site.entry(running)["protected_until_s"] == protected
    site.run("scancel", running)
    site.runs(waiting)
    assert "nice=3 nodelist=n1" in site.field(waiting, "admin_comment")
    assert site.field(held, "State") == "PENDING"
    site.run("scontrol", "release", held, user=ALICE)
    site.runs(held)

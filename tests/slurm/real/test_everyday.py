"""What researchers and administrators do each day."""

import subprocess
import time
from pathlib import Path

from site_under_test import ALICE, BOB, Site, until


def test_owners_cannot_undo_the_hold_but_can_add_their_own(site: Site) -> None:
    job = site.sbatch("--gpus=1 --nice=5")
    array = site.sbatch("--gpus=1 --array=1-3")
    for change in (
        ["release", job],
        ["release", f"{array}_2"],
        ["update", f"JobId={job}", "Priority=100"],
        ["update", f"JobId={job}", "Nice=0"],
        ["update", f"JobId={job}", "AdminComment=mine"],
    ):
        assert site.attempt("scontrol", *change, user=ALICE).returncode != 0, change
    moved = site.sbatch("--gpus=1 --partition=other --begin=now+1hour")
    # With no accounting, Slurm 26.05 sometimes answers a change of partition with a stale error.
    move = ["scontrol", "update", f"JobId={moved}", "Partition=gpu", "StartTime=now"]
    until("it has moved", lambda: site.attempt(*move, user=ALICE).returncode == 0)
    own = site.sbatch("--gpus=1 --hold --comment=mine")
    site.run("scontrol", "hold", f"{array}_3")
    site.run("scontrol", "hold", job, user=ALICE)
    site.run("scontrol", "release", job, user=ALICE)
    site.reaches(site.sbatch("", "--wrap=true"), "COMPLETED")
    assert site.count("pending") == 6

    site.start_allot()
    site.runs(job)
    site.shows(own, "its owner holds it")
    site.shows(moved, "its owner holds it")
    site.shows(f"{array}_3", "an administrator holds it")
    assert site.account(ALICE)["waiting_jobs"] == 0
    assert site.attempt("scontrol", "release", f"{array}_3", user=ALICE).returncode != 0

    site.run("scontrol", "release", f"{own},{moved}", user=ALICE)
    site.run("scontrol", "release", f"{array}_3")
    until("all run", lambda: site.count("running") == 6)
    assert site.field(own, "Comment") == "mine"


def test_arrays_dependencies_and_srun_work_as_ever(site: Site) -> None:
    budgets = '[budgets]\n"lab/vision/*" = 1\n'
    site.start_allot(budgets)
    wait = "--wrap=until [ -e go ]; do sleep 0.2; done"
    array = site.sbatch("--gpus=1 --account=vision --array=1-4%2", wait)
    after = site.sbatch(f"--gpus=32 --account=vision --dependency=afterok:{array}", "--wrap=true")
    never = site.sbatch(f"--gpus=1 --account=vision --dependency=afternotok:{array}_1")
    typo = site.sbatch("--gpus=1 --account=vison", "--wrap=true")
    site.shows(after, "dependency")
    site.shows(f"{array}_4", "2 at a time")
    site.shows(typo, "no account")
    assert "dependency" in site.allot("why", after)
    assert "2 at a time" in site.allot("why", f"{array}_3")
    site.is_known_as(f"{array}_2", "running")
    leaf = site.account(f"lab/vision/{ALICE}")
    assert (leaf["running_gpus"], leaf["waiting_jobs"]) == (2, 0)

    # Slurm takes the lowest free GPUs, and allot's queue must say the same.
    gang = subprocess.Popen(
        ["srun", "--account=vision", "--nodes=2", "--gpus-per-node=3", "--job-name=gang",
         "sh", "-c", "echo $SLURMD_NODENAME:$SLURM_STEP_GPUS; until [ -e go ]; do sleep 0.2; done"],
        user=BOB, stdout=subprocess.PIPE, text=True,
    )  # fmt: skip
    assert gang.stdout is not None
    seen = sorted(gang.stdout.readline().strip() for _ in range(2))
    number = site.run("squeue", "--noheader", "--name=gang", "--format=%i")
    site.is_known_as(number, "running")
    assert site.entry(number)["on"] == " ".join(f"{on[:4]}-{on[-1]}" for on in seen)

    (site.folder / "allot.toml").write_text(budgets + "vison = 1")
    site.allot("reload")
    Path("go").touch()
    assert gang.wait() == 0
    site.reaches(after, "COMPLETED")
    site.reaches(typo, "COMPLETED")
    site.is_known_as(after, "completed")
    assert "COMPLETED" in site.allot("why", after)
    assert site.entry(never)["state"] == "held"
    assert "scancel" in site.attempt(str(site.program), "cancel", never).stderr


def test_jobs_go_only_where_slurm_will_start_them(site: Site) -> None:
    site.run("scontrol", "create", "reservation", "ReservationName=repair", "Nodes=n1",
             "StartTime=now+1hour", "Duration=60", "Users=root")  # fmt: skip
    no_gpus = site.sbatch("--nodelist=n3 --cpus-per-task=15")
    elsewhere = site.sbatch("--partition=other --gpus=6 --mem=60000")
    site.runs(no_gpus)
    site.runs(elsewhere)
    site.start_allot()
    places = {
        site.sbatch("--gpus=1 --constraint=west --cpus-per-task=2"): "n4",
        site.sbatch("--gpus=3 --constraint=west --mem=8000"): "n3",
        site.sbatch("--gpus=1 --constraint=east --time=2:00:00"): "n2",
        site.sbatch("--gpus=1 --exclude=n[2-4] --time=10"): "n1",
    }
    stuck = site.sbatch("--gpus=1 --nodelist=n3 --cpus-per-task=14")
    for job, node in places.items():
        site.runs(job)
        assert site.field(job, "NodeList") == node
    site.shows(stuck, "lack the CPUs")
    assert "lack the CPUs" in site.allot("why", stuck)
    site.run("scancel", no_gpus)
    site.runs(stuck)
    assert "did not start" not in site.log()


def test_a_job_with_no_gpu_that_waits_holds_nobody_up(site: Site) -> None:
    site.runs(site.sbatch("--nodes=4 --cpus-per-task=10"))
    blocker = site.sbatch("--cpus-per-task=10")
    site.start_allot()
    site.runs(site.sbatch("--gpus=8"))
    assert site.field(blocker, "State") == "PENDING"
    assert "did not start" not in site.log()


def test_a_job_gets_the_nodes_that_its_tasks_need(site: Site) -> None:
    site.start_allot()
    for options, gpus in {
        "--ntasks=32 --gres=gpu:2": "n1:0-1 n2:0-1",
        "--ntasks=16 --ntasks-per-node=8 --gres=gpu:8": "n1:0-7 n2:0-7",
        "--ntasks=40 --gpus=3": "n1:0 n2:0 n3:0",
    }.items():
        assert site.gpus_for(options) == gpus, options
    assert "did not start" not in site.log()


def test_a_preference_is_met_where_there_is_room(site: Site) -> None:
    site.start_allot()
    assert site.gpus_for("--gpus=2 --prefer=west") == "n3:0-1"
    site.runs(site.sbatch("--gpus=16 --constraint=west --time=30"))
    assert site.gpus_for("--gpus=2 --prefer=west") == "n1:0-1"
    assert "did not start" not in site.log()


def test_a_new_comment_leaves_a_hold_in_place(site: Site) -> None:
    site.start_allot()
    job = site.sbatch("--gpus=1 --hold --comment=old")
    site.shows(job, "its owner holds it")
    site.run("scontrol", "update", f"JobId={job}", "Comment=new", user=ALICE)
    site.lets_cycles_pass()
    assert (site.field(job, "State"), site.field(job, "Comment")) == ("PENDING", "[held]new")
    site.run("scontrol", "release", job, user=ALICE)
    site.runs(job)
    assert site.field(job, "Comment") == "new"


def test_a_dependency_that_has_failed_is_named(site: Site) -> None:
    site.start_allot()
    failed = site.sbatch("--gpus=1", "--wrap=exit 3")
    after = site.sbatch(f"--gpus=1 --dependency=afterok:{failed}")
    site.shows(after, "can never be met")
    assert "can never be met" in site.allot("why", after)
    assert site.entry(failed)["exit_code"] == 3
    killed = site.sbatch("--gpus=1", "--wrap=kill -KILL $$")
    site.is_known_as(killed, "failed")
    assert site.entry(killed)["exit_code"] == 137


def test_an_immediate_srun_takes_only_gpus_that_nobody_waits_for(site: Site) -> None:
    site.start_allot()
    site.runs(site.sbatch("--gpus=8"))
    assert site.run("srun", "-I", "--gpus=2", "printenv", "SLURM_STEP_GPUS", user=BOB) == "0,1"
    # Slurm renews the plugin's list of jobs once a second.
    time.sleep(1)
    site.shows(site.sbatch("--gpus=32"), "GPUs")
    refused = site.attempt("srun", "-I", "--gpus=2", "true", user=BOB)
    assert refused.returncode != 0 and "other jobs are waiting" in refused.stderr

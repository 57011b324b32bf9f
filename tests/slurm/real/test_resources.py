"""CPUs and memory, as Slurm lists them and hands them out."""

import time

from site_under_test import BOB, Site, until


def test_a_job_short_of_cpus_or_memory_preempts(site: Site) -> None:
    site.only_nodes("n1")
    site.start_allot("[time_slice]\nmax_min_runtime = 3\ngrace = 2\n")
    for held, wanted in {
        "--cpus-per-task=12": "--cpus-per-gpu=8",
        "--mem-per-gpu=20000": "--mem=0",
    }.items():
        hog = site.sbatch(f"--gpus=3 --account=a --time-min=1 {held}")
        site.runs(hog)
        job = site.sbatch(f"--gpus=1 --account=b {wanted}", "--wrap=true", user=BOB)
        site.reaches(job, "COMPLETED")
        assert site.times(hog, "stop")
        site.run("scancel", hog)
    assert "did not start" not in site.log()


def test_a_job_short_of_cpus_reserves_them_and_has_a_latest_start(site: Site) -> None:
    site.only_nodes("n4")
    site.runs(site.sbatch("--partition=other --cpus-per-task=2"))
    site.start_allot()
    hog = site.sbatch("--gpus=1 --account=a --cpus-per-task=10 --time=30")
    site.is_known_as(hog, "running")
    job = site.sbatch("--gpus=1 --account=b --cpus-per-task=100", user=BOB)
    site.shows(job, "refused: the job needs 100 CPUs")
    site.run("scontrol", "update", f"JobId={job}", "CPUsPerTask=14", "MinCPUsNode=14", "NumCPUs=14",
             user=BOB)  # fmt: skip
    site.shows(job, "reserved")
    promised = site.ask("why", job)["latest_start_s"]
    assert promised < time.time() + 3600

    # This one would fit now, but could not be gone in time.
    long = site.sbatch("--gpus=1 --account=a --cpus-per-task=4 --time=2:00:00")
    site.shows(long, "held for other work")
    assert site.ask("why", job)["latest_start_s"] <= promised
    site.run("scancel", hog)
    site.runs(job)
    assert site.field(long, "State") == "PENDING"
    assert "did not start" not in site.log()


def test_whole_cores_and_a_partitions_defaults_are_counted(site: Site) -> None:
    conf = site.folder / "slurm.conf"
    conf.write_text(
        conf.read_text()
        .replace("DefMemPerCPU=1000", "")
        .replace("CPUs=16", "CPUs=16 Sockets=1 CoresPerSocket=8 ThreadsPerCore=2")
        .replace(
            "Nodes=n[1-4] Default=YES", "Nodes=n1 Default=YES DefCpuPerGPU=5 DefMemPerGPU=7000"
        )
    )
    site.restart_controller()
    site.restart_node("n1")
    # Each gets 6 CPUs, so a third has no room.
    jobs = [site.sbatch("--gpus=1 --time=30") for _ in range(3)]
    site.start_allot()
    until("two run", lambda: site.count("running") == 2)
    site.shows(jobs[2], "reserved")
    assert site.field(jobs[0], "tres-alloc").startswith("cpu=6,mem=7000M")
    site.run("scancel", jobs[0])
    site.runs(jobs[2])
    assert "did not start" not in site.log()

"""Nobody is interrupted for a job that Slurm will not start."""

from accounting import add_qos, manage, start_accounting
from site_under_test import ALICE, BOB, Site, until

SHORT_SLICES = "[time_slice]\nmax_min_runtime = 1\ngrace = 2\n"


def fill_the_cluster(site: Site) -> list[str]:
    """With jobs that any other account's job could interrupt."""
    jobs = [site.sbatch("--gpus=8 --time-min=1") for _ in range(4)]
    for job in jobs:
        site.runs(job)
    return jobs


def assert_nobody_had_notice(site: Site) -> None:
    site.lets_cycles_pass(6)
    assert "notice" not in site.log()


def test_a_job_over_a_limit_of_its_qos_or_account_interrupts_nobody(site: Site) -> None:
    start_accounting(site)
    add_qos(site, "small", "MaxTRESPerUser=gres/gpu=4")
    add_qos(site, "brief", "MaxWall=10")
    manage(site, "modify account where name=vision set GrpTRES=gres/gpu=12")
    site.start_allot(SHORT_SLICES)
    fill_the_cluster(site)
    by_qos = site.sbatch("--gpus=8 --qos=small", user=BOB)
    exclusive = site.sbatch("--gpus=1 --exclusive --qos=small", user=BOB)
    by_account = site.sbatch("--gpus=16", user=BOB)
    by_time = site.sbatch("--gpus=8 --qos=brief --time=20", user=BOB)
    site.shows(by_qos, "the QOS small has MaxTRESPU=gres/gpu=4")
    site.shows(exclusive, "MaxTRESPU")
    site.shows(by_account, "the account vision has GrpTRES=gres/gpu=12")
    site.shows(by_time, "the QOS brief has MaxWallPJ=10")
    assert "MaxTRESPU" in site.allot("why", by_qos)
    assert_nobody_had_notice(site)

    site.run("scancel", exclusive, by_account, by_time)
    site.stop_allot()
    barred = site.sbatch("--gpus=8", user=BOB)
    site.run("scontrol", "update", "PartitionName=gpu", "AllowAccounts=pretrain")
    site.start_allot(SHORT_SLICES)
    assert "does not allow the account vision" in site.allot("why", barred)
    assert_nobody_had_notice(site)

    site.run("scancel", barred)
    site.run("scontrol", "update", "PartitionName=gpu", "AllowAccounts=ALL")
    manage(site, "modify qos small set MaxTRESPerUser=gres/gpu=8")
    site.runs(by_qos)
    assert "did not start" not in site.log()


def test_jobs_that_share_a_limit_make_room_only_for_as_many_as_it_allows(site: Site) -> None:
    start_accounting(site)
    add_qos(site, "small", "GrpTRES=gres/gpu=8")
    site.start_allot(SHORT_SLICES)
    victims = fill_the_cluster(site)
    site.sbatch("--gpus=8 --qos=small --array=1-3 --time=30", user=BOB)
    until("one has its turn", lambda: len(site.allocations()) > 4)
    site.lets_cycles_pass(6)
    assert sum(len(site.times(job, "stop")) for job in victims) == 1
    assert "did not start" not in site.log()


def test_a_job_with_no_license_or_no_such_nodes_interrupts_nobody(site: Site) -> None:
    holder = site.sbatch("--licenses=solver")
    site.runs(holder)
    site.start_allot(SHORT_SLICES)
    fill_the_cluster(site)
    licensed = site.sbatch("--gpus=8 --licenses=solver --time-min=5 --time=60 --nice=7", user=BOB)
    site.shows(licensed, "it needs 1 of the license solver, and 0 of 1 are free")
    site.shows(site.sbatch("--nodes=2 --gpus=16 --constraint=east --exclude=n1", user=BOB), "suit")
    assert_nobody_had_notice(site)

    site.run("scancel", holder)
    site.runs(licensed)
    assert "time-min=5 nice=7" in site.field(licensed, "admin_comment")
    assert "did not start" not in site.log()


def test_a_job_that_slurm_has_refused_takes_only_free_gpus(site: Site) -> None:
    site.start_allot(SHORT_SLICES)
    victims = fill_the_cluster(site)
    site.stop_allot()
    job = site.sbatch("--gpus=8 --account=b", user=BOB)
    # allot does not know who is in which group.
    site.run("scontrol", "update", "PartitionName=gpu", f"AllowGroups={ALICE}")
    site.start_allot(SHORT_SLICES)
    until("Slurm refuses it", lambda: f"did not start job {job}" in site.log())
    site.shows(job, "it takes only free GPUs, since Slurm has refused it")
    until("all run again", lambda: site.count("running") == 4)
    site.lets_cycles_pass(15)
    assert sum(len(site.times(victim, "stop")) for victim in victims) == 1

    site.run("scontrol", "update", "PartitionName=gpu", "AllowGroups=ALL")
    site.runs(job)

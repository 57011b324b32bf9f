"""What an administrator can ask for beyond the budgets."""

from accounting import add_qos, start_accounting
from site_under_test import BOB, Site, until

BUDGETS = "[budgets]\npretrain = 100\nvision = 1\n"


def test_an_administrator_can_expedite_a_job(site: Site) -> None:
    site.only_nodes("n1")
    site.start_allot(BUDGETS)
    # This puts vision far over its share.
    first = site.sbatch("--gpus=8 --account=vision --time=30", user=BOB)
    site.runs(first)
    owed = site.sbatch("--gpus=8 --account=pretrain --time=30")
    undone, urgent = (site.sbatch("--gpus=8 --account=vision --time=30", user=BOB) for _ in "ab")
    site.shows(owed, "reserved")
    assert site.attempt("scontrol", "update", f"JobId={urgent}", "Priority=9", user=BOB).returncode
    for job, priority in ((undone, 1000), (urgent, 1000), (undone, 1)):
        site.run("scontrol", "update", f"JobId={job}", f"Priority={priority}")
    site.is_known_as(urgent, "waiting")
    until("why says so", lambda: "administrator has expedited it" in site.allot("why", urgent))
    site.shows(urgent, "allot: expedited; ")

    site.stop_allot()
    site.start_allot(BUDGETS)
    assert "expedited" not in site.allot("why", undone)
    site.run("scancel", first)
    site.runs(urgent)
    site.run("scancel", urgent)
    site.runs(owed)


def test_a_qos_orders_an_accounts_jobs_and_can_expedite(site: Site) -> None:
    start_accounting(site)
    add_qos(site, "high", "Priority=100")
    add_qos(site, "urgent", "Priority=0")
    site.only_nodes("n1")
    site.start_allot(BUDGETS, "--expedite-qos", "urgent")
    running = site.sbatch("--gpus=8 --time=30", user=BOB)
    site.runs(running)
    site.stop_allot()
    plain, high = site.sbatch("--gpus=8 --time=30"), site.sbatch("--gpus=8 --time=30 --qos=high")
    urgent = site.sbatch("--gpus=8 --time=30 --qos=urgent", user=BOB)
    site.start_allot(BUDGETS, "--expedite-qos", "urgent")
    assert "its qos expedites it" in site.allot("why", urgent).lower()
    for job in (urgent, high, plain):
        site.run("scancel", running)
        site.runs(job)
        running = job


def test_a_reservation_becomes_a_booking(site: Site) -> None:
    site.only_nodes("n1")
    site.start_allot("[time_slice]\nmax_min_runtime = 2\ngrace = 2\n")
    resumable = site.sbatch("--gpus=4 --time-min=1 --time=600")
    site.runs(resumable)
    site.run("scontrol", "create", "reservation", "ReservationName=demo", "Nodes=n1",
             "StartTime=now+40", "Duration=60", f"Users={BOB}", "Flags=IGNORE_JOBS")  # fmt: skip
    late = site.sbatch("--gpus=1 --time=30")
    site.shows(late, "reservation")
    inside = site.sbatch("--gpus=8 --time=30 --reservation=demo", user=BOB)
    site.runs(inside)
    assert len(site.times(resumable, "save")) == 1

    site.run("scancel", inside)
    site.is_known_as(inside, "cancelled")
    site.run("scontrol", "delete", "ReservationName=demo")
    site.runs(late)
    site.runs(resumable, times=2)
    assert "did not start" not in site.log()


def reserve(site: Site, terms: str) -> None:
    site.run("scontrol", "create", "reservation", "Duration=120", *terms.split())


def test_a_resumable_job_runs_until_maintenance_and_comes_back(site: Site) -> None:
    site.only_nodes("n1")
    site.start_allot("[time_slice]\nmax_min_runtime = 2\ngrace = 2\n")
    reserve(site, "ReservationName=repair Nodes=n1 StartTime=now+210 Users=root Flags=MAINT")
    job = site.sbatch("--gpus=8 --time-min=1 --time=7-0")
    site.runs(job)
    assert site.field(job, "TimeLimit") == "2:00"
    site.run("scontrol", "delete", "ReservationName=repair")
    until("it has saved", lambda: site.times(job, "save"), seconds=150)
    site.runs(job, times=2)
    assert site.field(job, "TimeLimit") == "7-00:00:00"


def test_a_resumable_job_starts_within_its_deadline_and_the_partitions_limit(site: Site) -> None:
    site.start_allot()
    hurried = site.sbatch("--gpus=8 --deadline=now+3hours --time-min=60 --time=7-0")
    site.runs(hurried)
    assert site.field(hurried, "TimeLimit").startswith("2:5")
    site.run("scontrol", "update", "PartitionName=gpu", "MaxTime=1-0")
    long = site.sbatch("--gpus=8 --time-min=120 --time=7-0")
    site.runs(long)
    assert site.field(long, "TimeLimit") == "1-00:00:00"
    assert "did not start" not in site.log()


def test_jobs_use_reservations_of_every_kind(site: Site) -> None:
    site.start_allot()
    for terms in (
        "ReservationName=licensed Licenses=solver:1 Flags=LICENSE_ONLY",
        "ReservationName=flexible Nodes=n1 Flags=FLEX",
        "ReservationName=magnetic Nodes=n2 Flags=MAGNETIC",
    ):
        reserve(site, f"{terms} StartTime=now Users={BOB}")
    outsider = site.sbatch("--gpus=1 --time=10 --nodelist=n2")
    for options in (
        "--gpus=1 --reservation=licensed --licenses=solver",
        "--nodes=2 --gres=gpu:4 --reservation=flexible",
        "--gpus=4 --nodelist=n2",
    ):
        site.runs(site.sbatch(f"{options} --time=10", user=BOB))
    assert site.field(outsider, "State") == "PENDING"
    assert "did not start" not in site.log()

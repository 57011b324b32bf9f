"""A site as most are: with slurmdbd, enforced accounts and priority/multifactor."""

import shutil
import subprocess
import sys
import time

from site_under_test import ALICE, BOB, Site, until

SLURM_CONF = """
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePass={folder}/munge/socket
AccountingStorageTRES=gres/gpu
AccountingStorageEnforce=associations
PriorityType=priority/multifactor
PriorityWeightAge=1000
PriorityWeightFairshare=10000
"""

SLURMDBD_CONF = """
AuthInfo=socket={folder}/munge/socket
DbdHost=localhost
DbdAddr=127.0.0.1
SlurmUser=root
PidFile={folder}/slurmdbd.pid
LogFile={folder}/slurmdbd.log
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
"""


def start_accounting(site: Site) -> None:
    if not all(map(shutil.which, ["slurmdbd", "mariadbd", "my_print_defaults"])):
        print("skipped: install slurmdbd mariadb-server-core mariadb-client-core", file=sys.stderr)
        sys.exit(77)
    data = site.folder / "database"
    site.run(
        "mariadb-install-db", "--no-defaults", f"--datadir={data}", "--innodb-log-file-size=8M"
    )
    # The cluster's network is its own, so nobody else can reach this server.
    subprocess.Popen(
        ["mariadbd", "--no-defaults", "--user=root", "--skip-grant-tables",
         "--bind-address=127.0.0.1", f"--datadir={data}", f"--socket={data}/socket",
         f"--pid-file={data}/pid", f"--log-error={data}/log", "--innodb-log-file-size=8M"],
    )  # fmt: skip
    until("the database is up", (data / "socket").exists)
    conf = site.folder / "slurmdbd.conf"
    conf.write_text(SLURMDBD_CONF.format(folder=site.folder))
    conf.chmod(0o600)
    site.run("slurmdbd")

    def add_accounts() -> None:
        with (site.folder / "slurm.conf").open("a") as lines:
            lines.write(SLURM_CONF.format(folder=site.folder))
        until(
            "slurmdbd answers", lambda: site.attempt("sacctmgr", "list", "cluster").returncode == 0
        )
        site.run("sacctmgr", "--immediate", "add", "cluster", "private")
        for account, user in (("pretrain", ALICE), ("vision", BOB)):
            site.run("sacctmgr", "--immediate", "add", "account", account, "cluster=private")
            site.run(
                "sacctmgr",
                "--immediate",
                "add",
                "user",
                user,
                f"defaultaccount={account}",
                "cluster=private",
            )

    site.restart_controller(meanwhile=add_accounts)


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

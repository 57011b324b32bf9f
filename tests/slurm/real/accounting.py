"""Makes the site as most are: with slurmdbd, enforced limits and priority/multifactor."""

import shutil
import subprocess

from site_under_test import ALICE, BOB, Site, skip, until

SLURM_CONF = """
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePass={folder}/munge/socket
AccountingStorageTRES=gres/gpu
AccountingStorageEnforce=associations,limits,qos
PriorityType=priority/multifactor
AccountingStoreFlags=job_comment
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
        skip("install slurmdbd mariadb-server-core mariadb-client-core")
    data = site.folder / "database"
    # Servers with the same process id would otherwise share their temporary files.
    common = [
        "--no-defaults",
        f"--datadir={data}",
        f"--tmpdir={site.work}",
        "--innodb-log-file-size=8M",
    ]
    site.run("mariadb-install-db", *common)
    # The cluster's network is its own, so nobody else can reach this server.
    subprocess.Popen(
        ["mariadbd", *common, "--user=root", "--skip-grant-tables", "--bind-address=127.0.0.1",
         f"--socket={data}/socket", f"--pid-file={data}/pid", f"--log-error={data}/log"],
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
        manage(site, "add cluster private")
        for account, user in (("pretrain", ALICE), ("vision", BOB)):
            manage(site, f"add account {account} cluster=private")
            manage(site, f"add user {user} defaultaccount={account} cluster=private")
        # It holds the id that the cluster gave itself, and the database has made another.
        (site.folder / "state/clustername").unlink()

    site.restart_controller(meanwhile=add_accounts)


def manage(site: Site, change: str) -> None:
    site.run("sacctmgr", "--immediate", *change.split())


def add_qos(site: Site, name: str, terms: str) -> None:
    """Both users may ask for it."""
    manage(site, f"add qos {name} {terms}")
    manage(site, f"modify user where name={ALICE},{BOB} set qos+={name}")
    until(
        "the controller has it",
        lambda: (
            site.attempt(
                "sbatch", "--test-only", f"--qos={name}", "--wrap=true", user=BOB
            ).returncode
            == 0
        ),
    )

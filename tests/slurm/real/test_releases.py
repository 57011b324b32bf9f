"""Where the releases of Slurm differ."""

import functools
import os
from pathlib import Path

from site_under_test import ALICE, Site, skip, until

BLOCKS = """
BlockName=east Nodes=n[1-2]
BlockName=west Nodes=n[3-4]
BlockSizes=2
"""

BLOCKS_OF_ONE_PARTITION = """
- {topology: plain, cluster_default: true, flat: true}
- topology: racks
  cluster_default: false
  block:
    block_sizes: [2]
    blocks: [{block: east, nodes: "n[1-2]"}, {block: west, nodes: "n[3-4]"}]
"""


def test_an_older_release_is_refused_and_a_newer_one_gets_a_warning(site: Site) -> None:
    version = site.folder / "version"
    site.stand_in("squeue", f'[[ $1 == --version ]] && exec cat {version}; exec $real "$@"')
    version.write_text("slurm 21.08.8-2\n")
    path = f"PATH={site.stand_ins}:{os.environ['PATH']}"
    refused = site.attempt("env", path, str(site.program), "serve", "--slurm=gpu")
    assert refused.returncode == 1 and "21.08.8-2, and allot needs 22.05" in refused.stderr

    version.write_text("slurm 26.11.0\n")
    started = site.attempt("env", path, str(site.program), "serve", "--slurm=gpu", "--check")
    assert "26.11.0 is newer than any that allot knows" in started.stdout + started.stderr


def test_an_array_keeps_its_limit_and_the_hold_on_one_task(site: Site) -> None:
    script = "--wrap=until [ -e go$SLURM_ARRAY_TASK_ID ]; do sleep 0.2; done"
    array = site.sbatch("--gpus=1 --array=1-6%2", script)
    site.run("scontrol", "hold", f"{array}_3", user=ALICE)
    site.start_allot()

    def run_just(*tasks: int) -> None:
        def running() -> set[str]:
            return set(site.run("squeue", "--noheader", "-t", "running", "--format=%K").split())

        until(f"{tasks} run", lambda: running() == set(map(str, tasks)))
        site.lets_cycles_pass()
        assert running() == set(map(str, tasks))

    run_just(1, 2)
    Path("go1").touch()
    run_just(2, 4)
    site.stop_allot()
    site.start_allot()
    assert "2 at a time" in site.allot("why", f"{array}_5")
    for task in (2, 4, 5):
        Path(f"go{task}").touch()
    run_just(6)
    assert "owner holds it" in site.allot("why", f"{array}_3")
    site.run("scontrol", "release", f"{array}_3", user=ALICE)
    run_just(3, 6)
    assert "did not start" not in site.log()


def test_a_job_keeps_its_tasks(site: Site) -> None:
    site.start_allot()
    for options, tasks in {
        "--gres=gpu:4 --ntasks-per-gpu=1": 4,
        "--nodes=2 --gres=gpu:8 --ntasks-per-gpu=1": 16,
        "--gpus=4 --ntasks-per-gpu=2": 8,
        "--gpus=16 --ntasks-per-gpu=1": 16,
        "--nodes=2 --gpus=h100:8 --ntasks-per-gpu=1": 8,
        "--ntasks=16 --ntasks-per-node=8 --gpus=16": 16,
        "--ntasks=4 --ntasks-per-node=1 --gpus=4": 4,
        "--ntasks=32 --gpus=8": 32,
        "--ntasks=8 --gpus=4": 8,
    }.items():
        # Its wait has allot change it while it is held.
        job = site.sbatch(f"{options} --begin=now+2", "--wrap=srun echo task")
        until(f"{options} has ended", functools.partial(site.has_ended, job))
        assert Path(f"slurm-{job}.out").read_text().split() == ["task"] * tasks, options
    assert "did not start" not in site.log()


def test_a_job_stays_inside_one_of_the_topology_blocks(site: Site) -> None:
    if site.release() < (24, 5):
        skip("this Slurm has no segments")
    if site.release() < (25, 5):
        site.edit("slurm.conf", "topology/tree", "topology/block")
        (site.folder / "topology.conf").write_text(BLOCKS)
    else:
        site.edit("slurm.conf", "TopologyPlugin=.*", "")
        site.edit("slurm.conf", "PartitionName=gpu ", "PartitionName=gpu Topology=racks ")
        (site.folder / "topology.conf").unlink()
        (site.folder / "topology.yaml").write_text(BLOCKS_OF_ONE_PARTITION)
    site.restart_controller()
    for node in ("n1", "n2", "n3", "n4"):
        site.restart_node(node)
    site.start_allot()
    east, west = (site.sbatch(f"--gpus=8 --nodelist={node} --time=30") for node in ("n1", "n3"))
    site.runs(east)
    site.runs(west)
    gang = site.sbatch("--nodes=2 --gpus=16 --time=30")
    site.is_known_as(gang, "waiting")
    site.lets_cycles_pass()
    site.run("scancel", west)
    site.runs(gang)
    assert site.field(gang, "NodeList") == "n[3-4]"
    site.run("scancel", gang)
    for segment in (1, 2):
        assert site.gpus_for(f"--nodes=2 --gres=gpu:8 --segment={segment}") == "n3:0-7 n4:0-7"
    site.shows(site.sbatch("--nodes=4 --gpus=32"), "refused")
    assert "did not start" not in site.log()

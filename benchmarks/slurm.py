"""What allot adds to a job's start under Slurm, and what a cycle costs with a long queue.

tests/slurm/cluster.sh python3 benchmarks/slurm.py build/allot
"""

import random
import re
import statistics
import sys
import time
import urllib.request
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/slurm/real"))
from site_under_test import Site, until

STARTS = 10
CYCLES = 10
# The cluster has a network of its own, so the port is free.
PORT = 9400


def start_delays(site: Site) -> list[float]:
    """From the call of sbatch to the job's first line, at random moments of allot's cycle."""
    pauses = random.Random(1)
    delays = []
    for _ in range(STARTS):
        time.sleep(pauses.uniform(0.5, 1.5))
        submitted = time.time()
        job = site.sbatch("--gpus=1")
        site.runs(job)
        delays.append(site.times(job, "start")[0] - submitted)
        site.run("scancel", job)
    return delays


def metrics() -> dict[str, float]:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    page = opener.open(f"http://127.0.0.1:{PORT}/metrics").read().decode()
    return {
        name: float(value)
        for name, value in re.findall(r"^allot_slurm_(\w+) (\S+)", page, re.MULTILINE)
    }


def report_cycles(site: Site, held: int) -> float:
    """Counts the queries by the programs that allot runs, not by its own word."""
    until("allot has them", lambda: len(site.ask("queue")["jobs"]) > held)
    # The cycle under way may have begun among the sbatch calls.
    disturbed = metrics()["cycles_total"] + 1
    until("it has ended", lambda: metrics()["cycles_total"] > disturbed)
    calls = site.folder / "calls"
    lengths: dict[float, float] = {}
    while len(lengths) < CYCLES:
        time.sleep(0.5)
        now = metrics()
        lengths[now["cycles_total"]] = now["cycle_seconds"]
    for name in ("squeue", "sinfo", "scontrol"):
        site.stand_in(name, f'echo {name} "$@" >> {calls}; exec $real "$@"')
    calls.write_text("")
    until("cycles have passed", lambda: calls.read_text().count("sinfo") > 4)
    for script in site.stand_ins.iterdir():
        script.unlink()
    whole_cycles = calls.read_text().split("sinfo")[1:-1]
    queries = {len(re.findall(r"\n(?!scontrol update)", cycle)) for cycle in whole_cycles}
    print(
        f"{held:5} jobs held: a cycle takes {statistics.median(lengths.values()):.3f} s, "
        f"at most {max(lengths.values()):.3f} s, and {', '.join(map(str, queries))} queries"
    )
    return max(lengths.values())


def main() -> int:
    site = Site(Path(sys.argv[1]))
    site.use_plugin(False)
    # slurmctld schedules nothing in its first seconds.
    site.reaches(site.sbatch("", "--wrap=true"), "COMPLETED")
    alone = start_delays(site)
    site.use_plugin(True)
    site.start_allot(f"[runtime]\nmetrics = {PORT}\n")
    through = start_delays(site)
    for name, delays in (("Slurm alone", alone), ("with allot", through)):
        median = statistics.median(delays)
        print(f"sbatch to start, {name}: {median:.2f} s, at most {max(delays):.2f} s")
    added = max(through) - statistics.median(alone)
    print(f"allot adds at most {added:.2f} s to Slurm's median")

    site.runs(site.sbatch("--gpus=32 --account=first"))
    longest = 0.0
    for held in (30, 3000):
        for number in range(site.count("pending"), held):
            site.sbatch(f"--gpus={2 ** (number % 5)} --account=a{number % 30}")
        longest = report_cycles(site, held)
    began = time.time()
    site.allot("queue")
    print(f"allot queue takes {time.time() - began:.2f} s")
    site.stop_allot()
    return 0 if added <= 2 and longest < 1 else 1


if __name__ == "__main__":
    sys.exit(main())

"""The day of examples/embed, from Python: python3 main.py ../embed/site.toml"""

import sys
from datetime import datetime, timedelta, timezone

import allot


def at(hour: int, minute: int = 0) -> datetime:
    return datetime(2027, 1, 4, hour, minute, tzinfo=timezone.utc)


def job(id: str, team: str, gpus: int, cpus: float, minutes: int) -> allot.Job:
    return allot.Job(id, account=team, gpus=gpus, cpus=cpus, min_runtime=timedelta(minutes=minutes))


def run_until(scheduler: allot.Scheduler, time: datetime) -> None:
    """A real host would sleep until the wake-up or an event, and then launch and signal."""
    names = {node["node"]: node["name"] for node in scheduler.nodes()}
    while (now := scheduler.next_wakeup()) and now < time:
        for order in scheduler.decide(now):
            what = f"{order.run.job} on " + " ".join(names[part.node] for part in order.slices)
            if order.action == "start":
                print(f"-> #{order.sequence} start {what}")
            elif order.action == "preempt":
                print(f"-> #{order.sequence} stop {what} for {order.for_job or order.cause}")


def main(config: str) -> None:
    scheduler = allot.Scheduler(config)
    both = [allot.Slice(0, range(8)), allot.Slice(1, range(8))]
    found = allot.FoundRun(slices=both, started=at(6), funded=at(6))
    past = allot.Past(since=at(6), attempts=1, run=found)
    scheduler.adopt(at(9), job("pretrain", "language", 16, 192, 240), past)
    scheduler.submit(at(9), job("detector", "vision", 4, 90, 120))
    run_until(scheduler, at(9, 30))
    print("Why does detector wait?", scheduler.explain("detector")["summary"])
    run_until(scheduler, at(10, 2))
    scheduler.released(at(10, 2), allot.Run("pretrain", 1), "preempted")
    run_until(scheduler, at(10, 3))

    saved = scheduler.snapshot()
    scheduler = allot.Scheduler(config)
    scheduler.load(saved)
    try:
        scheduler.released(at(10, 3), allot.Run("pretrain", 1), "preempted")
    except allot.StaleError as repeat:
        print("ignored:", repeat)
    scheduler.submit(at(10, 3), job("labels", "vision", 1, 90, 10))
    scheduler.submit(at(10, 3), job("tracker", "vision", 1, 24, 10))
    run_until(scheduler, at(10, 10))
    scheduler.released(at(10, 10), allot.Run("labels", 1), "completed")
    run_until(scheduler, at(10, 20))
    scheduler.released(at(10, 20), allot.Run("tracker", 1), "completed")
    run_until(scheduler, at(11))

    scheduler.add_node(at(11), allot.Node(name="gpu-c", gpus=8, model="H100", cpus=96))
    scheduler.drain(at(11), 0)
    run_until(scheduler, at(12, 4))
    scheduler.released(at(12, 4), allot.Run("detector", 1), "preempted")
    scheduler.remove_node(at(12, 4), 0)
    run_until(scheduler, at(13))


if __name__ == "__main__":
    main(sys.argv[1])

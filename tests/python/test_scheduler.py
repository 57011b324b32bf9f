import copy
import pickle
import time
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from importlib import metadata, resources
from pathlib import Path

import allot
import numpy
import pytest
from allot import Booking, FoundRun, Job, Node, Past, PastUse, Run, Slice

NOW = datetime(2027, 1, 4, 9, tzinfo=timezone.utc)
HOUR = timedelta(hours=1)
SITE = """
[[nodes]]
count = 2
gpus = 8
[budgets]
a = 1
b = 1
"""
CHAT = '[[services]]\nname = "chat"\nmax_gpus = 2\nheadroom = 0\n'


@pytest.fixture
def it():
    return allot.Scheduler(toml=SITE)


def start(scheduler, job, now=NOW):
    scheduler.submit(now, job)
    (decision,) = scheduler.decide(now)
    return decision


def test_the_package_has_its_version_and_its_types():
    assert allot.__version__ == metadata.version("allot")
    assert (resources.files("allot") / "py.typed").is_file()


def test_a_job_starts_and_yields(it):
    first = start(it, Job("größe 1", account="a", gpus=16, min_runtime=2 * HOUR))
    whole = tuple(range(8))
    assert (first.action, first.run, first.funded) == ("start", Run("größe 1", 1), True)
    assert (first.slices, first.until) == ((Slice(0, whole), Slice(1, whole)), NOW + 2 * HOUR)

    it.submit(NOW, Job("second", account="b", gpus=4))
    assert it.decide(NOW) == []
    why = it.explain("second")
    assert (why["cause"], why["expected_start"]) == ("reservation", NOW + 2 * HOUR)
    assert why["in_the_way"][0]["until"] == NOW + 2 * HOUR
    assert it.explain("second", NOW + HOUR)["expected_start"] is None
    assert it.waiting()[0]["expected_start"] is None
    assert it.waiting(True)[0]["expected_start"] == why["expected_start"]

    while not (decisions := it.decide(now := it.next_wakeup())):
        pass
    (notice,) = decisions
    assert (notice.action, notice.for_job, notice.sequence) == ("preempt", "second", 2)
    assert pickle.loads(pickle.dumps(notice)) == notice
    it.released(now, notice.run, "preempted")
    assert it.decide(now)[0].run == ("second", 1)
    assert it.usage()[0]["used_gpu_hours"] == 32


def test_answers_have_the_keys_that_their_types_say(it):
    start(it, Job("x", account="a", gpus=16))
    it.submit(NOW, Job("y", account="b"))
    for answer, kind in [
        (it.explain("y"), allot.Explanation),
        (it.waiting()[0], allot.WaitingJob),
        (it.running()[0], allot.RunningJob),
        (it.usage()[0], allot.AccountUsage),
        (it.nodes()[0], allot.NodeState),
        (it.migrate(it.snapshot()), allot.Migration),
    ]:
        assert answer.keys() == kind.__annotations__.keys()


def test_each_term_of_a_job_reaches_the_scheduler(it):
    assert not start(it, Job("free", account="a", min_runtime=timedelta())).funded
    fragile = Job("fragile", account="a", resumable=False, time_limit=30 * HOUR)
    assert start(it, fragile).until == NOW + 30 * HOUR
    assert len(start(it, Job("spread", account="a", gpus=2, nodes=2)).slices) == 2
    it.extend(NOW, "spread", min_runtime=3 * HOUR)
    assert it.explain("spread")["protected_until"] == NOW + 3 * HOUR

    it.submit(NOW, Job("low", account="b", gpus=16))
    it.submit(NOW, Job("high", account="b", gpus=16, priority=2))
    assert [line["job"] for line in it.waiting()] == ["high", "low"]
    it.amend(NOW, Job("low", account="b", gpus=16, priority=3))
    assert [line["job"] for line in it.waiting()] == ["low", "high"]
    it.hold(NOW, "low")
    assert it.explain("low")["cause"] == "held"
    it.lift_hold(NOW, "low")
    it.cancel(NOW, "high")
    assert [line["job"] for line in it.waiting()] == ["low"]

    assert it.add_node(NOW, Node(gpus=2, model="B200", cpus=4, memory_gib=8, numa=[0, 1])) == 2
    for more in ({"cpus": 5}, {"memory_gib": 9}):
        with pytest.raises(allot.TooLargeError):
            it.submit(NOW, Job("big", account="a", model="B200", **more))


def test_nodes_and_bookings(it):
    it.drain(NOW, 0, [0, 1])
    it.fail(NOW, 1)
    assert [node["healthy"] for node in it.nodes()] == [[2, 3, 4, 5, 6, 7], []]
    it.restore(NOW, 0)
    it.remove_node(NOW, 1)
    it.set_taken(NOW, 0, 1, 1)
    it.reconsider(NOW)
    it.set_idle(NOW, start(it, Job("x", account="a", min_runtime=4 * HOUR)).run)

    repair = Booking(7, at=NOW + HOUR, length=HOUR, nodes=[0])
    with pytest.raises(allot.RefusedError):
        it.book(NOW, repair)
    repair = replace(repair, at=it.earliest_for(NOW, repair))
    assert repair.at == NOW + 4 * HOUR + timedelta(minutes=5)
    it.book(NOW, repair)
    it.cancel_booking(NOW, 7)
    it.book(NOW, replace(repair, id=8, at=NOW + 5 * HOUR, external=True))
    (notice,) = it.decide(NOW + 5 * HOUR - timedelta(minutes=1))
    assert (notice.cause, notice.for_booking) == ("booking", 8)


def test_work_that_was_found():
    it = allot.Scheduler(toml=SITE + CHAT, awaits_ready=True)
    found = FoundRun(slices=[Slice(0, [0])], started=NOW - HOUR, funded=None)
    it.adopt(NOW, Job("x", account="a"), Past(since=NOW - 2 * HOUR, attempts=3, run=found))
    it.adopt(NOW, Job("y", account="a"), Past(since=NOW, held=True))
    it.adopt_replica(NOW, Run("chat", 5), replace(found, slices=[Slice(1, [7])]))
    it.relocate(NOW, {Run("x", 3): [Slice(1, [2])]})
    it.seed_usage(NOW, PastUse(account="b", start=NOW - 3 * HOUR, end=NOW, gpus=2))
    job, replica = it.running()
    assert (job["started"], job["funded"]) == (NOW - HOUR, None)
    assert job["slices"] == [{"node": 1, "gpus": [2]}]
    assert (replica["job"], replica["attempt"], replica["replica"]) == ("chat", 5, True)
    assert it.usage()[1]["used_gpu_hours"] == pytest.approx(6)
    assert it.waiting()[0]["cause"] == "held"

    it.set_ready(NOW, Run("chat", 5))
    it.demand(NOW, "chat", 1)
    assert not any(order.replica for order in it.decide(NOW))
    it.set_outdated(NOW, Run("chat", 5))
    assert [order.run for order in it.decide(NOW) if order.replica] == [Run("chat", 6)]


def test_snapshots_and_copies_go_their_own_ways(it):
    start(it, Job("x", account="a"))
    loaded = allot.Scheduler(toml=SITE)
    loaded.load(bytearray(it.snapshot()))
    for other in (loaded, it.copy(), copy.copy(it), copy.deepcopy(it)):
        other.released(NOW, Run("x", 1), "completed")
        assert other.running() == []
    assert len(it.running()) == 1

    simpler = allot.Scheduler(toml=SITE, policy="fifo")
    with pytest.raises(allot.InvalidError, match="migrate"):
        simpler.load(it.snapshot())
    assert "allot.ledger" in simpler.migrate(it.snapshot())["dropped"]
    with pytest.raises(allot.InvalidError, match="truncated"):
        it.load(it.snapshot()[:-20])


def test_configs(tmp_path):
    (tmp_path / "scenario.toml").write_text(SITE, encoding="utf-16")
    it = allot.Scheduler(tmp_path, policy="fair-tree", settings={"nodes.count": 3})
    assert len(it.nodes()) == 3
    it.reconfigure(NOW, settings={"budgets.a": 3, "time_slice.lend_idle": numpy.True_})
    assert it.usage()[0]["share"] == 0.75
    with pytest.warns(UserWarning, match="the config has 4 nodes and the scheduler 3"):
        it.reconfigure(NOW, toml=SITE.replace("count = 2", "count = 4"))
    assert it.usage()[0]["share"] == 0.75
    with pytest.raises(allot.ConfigError, match="config:2: .* 1 to 64 GPUs"):
        allot.Scheduler(toml="[[nodes]]\ngpus = 99")
    with pytest.raises(allot.ConfigError, match="toml="):
        allot.Scheduler(SITE)
    with pytest.warns(UserWarning, match="only for replays"):
        allot.Scheduler(Path(__file__).parents[2] / "examples/maintenance-drain")


def test_a_time_with_no_zone_is_local(it, monkeypatch):
    monkeypatch.setenv("TZ", "EST5")
    time.tzset()
    decision = start(it, Job("x", account="a"), NOW.replace(hour=4, tzinfo=None))
    monkeypatch.undo()
    time.tzset()
    assert decision.until == NOW + HOUR


def test_never_is_none():
    it = allot.Scheduler(toml=SITE, policy="fifo")
    assert start(it, Job("x")).until is None
    assert it.next_wakeup() is None


@pytest.mark.parametrize(
    ("job", "error", "message"),
    [
        (Job("x", account="a"), allot.DuplicateError, 'job "x" is already here'),
        (Job("y", account="aa"), allot.UnknownError, 'no account "aa"'),
        (Job("y", account="a", gpus=17), allot.TooLargeError, "17 GPUs"),
        (Job("y", account="a", min_runtime=9 * HOUR), allot.RefusedError, "8h"),
        (Job("y", account="a", min_runtime=-HOUR), allot.InvalidError, "min_runtime"),
        (Job("y", account="a", time_limit=timedelta.max), allot.InvalidError, "time_limit"),
        (Job("y", account="a", priority=0), allot.InvalidError, "priority cannot be 0"),
        (Job("y", account="a", gpus=2**40), allot.InvalidError, "gpus is out of range"),
        (Job("x\0y", account="a"), allot.InvalidError, "id has a NUL"),
        (Job("\udc80", account="a"), allot.InvalidError, "id is not UTF-8"),
        (Job("y", fields={"id": "z"}), allot.InvalidError, "cannot be called id"),
        (Job(None), allot.InvalidError, "job.id"),
        (Job(7), TypeError, "id must be a str, not int"),
        (Job("y", gpus="2"), TypeError, "gpus must be an int, not str"),
        (Job("y", gpus=1.5), TypeError, "gpus must be an int, not float"),
        (Job("y", min_runtime=2.0), TypeError, "min_runtime must be a timedelta, not float"),
        (Job("y", resumable="false"), TypeError, "resumable must be a bool, not str"),
        (Job("y", resumable=None), TypeError, "resumable must be a bool, not NoneType"),
        (Job("y", gpus=numpy.float32(2.7)), TypeError, "gpus must be an int"),
        ({"id": "y"}, TypeError, "a record with a field id, not dict"),
    ],
)
def test_a_bad_job_raises_and_changes_nothing(it, job, error, message):
    start(it, Job("x", account="a"))
    before = it.snapshot()
    with pytest.raises(error, match=message):
        it.submit(NOW + HOUR, job)
    assert it.snapshot() == before


def test_other_bad_arguments(it):
    run = start(it, Job("x", account="a")).run
    for call, error, message in [
        (lambda: it.decide(0), TypeError, "must be a datetime"),
        (lambda: it.decide(NOW.replace(year=1969)), allot.InvalidError, "time"),
        (lambda: it.released(NOW, run, "done"), allot.InvalidError, "no outcome 'done'"),
        (lambda: it.released(NOW, Run("x", 2), "lost"), allot.StaleError, "attempt 2"),
        (lambda: it.released(NOW, "x", "lost"), TypeError, "must be a Run"),
        (lambda: it.adopt(NOW, Job("y"), Past(since=None)), TypeError, "must be a datetime"),
        (lambda: it.drain(NOW, -1), allot.InvalidError, "node is out of range"),
        (lambda: it.drain(NOW, 0, [64]), allot.InvalidError, "from 0 to 63"),
        (lambda: it.add_node(NOW, Node(gpus=8, numa=[0])), allot.InvalidError, "one entry"),
        (lambda: it.add_node(NOW, Node(gpus=8, cpus=0)), allot.InvalidError, "cpus cannot be 0"),
        (lambda: it.explain("z"), LookupError, '"z"'),
    ]:
        with pytest.raises(error, match=message):
            call()

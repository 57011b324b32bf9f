import csv
import json
import subprocess
from datetime import datetime, timedelta, timezone
from pathlib import Path

import allot
import numpy
import pandas
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
NODE = "[[nodes]]\ngpus = 8\n"
HOUR = timedelta(hours=1)


def job(id, **more):
    return {"id": id, "submit": 0, "duration": HOUR, "gpus": 8} | more


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("policy", ["fair-share", "priority"])
@pytest.mark.parametrize("name", ["squatting", "maintenance-drain", "planning/one-node"])
def test_a_replay_is_that_of_the_program(name, policy, tmp_path):
    runs = tmp_path / "runs.csv"
    command = ["allot", "simulate", EXAMPLES / name, "--policy", policy, "--schedule", runs]
    figures = json.loads(subprocess.check_output([*command, "--json"]))
    found = allot.replay(EXAMPLES / name, policy=policy)
    assert [row["account"] for row in found.accounts] == list(figures.pop("accounts"))
    assert found.figures == figures
    assert [(row["job"], row["start"], row["outcome"]) for row in found.schedule] == [
        (
            row["job"],
            timedelta(seconds=float(row["start"])) if row["start"] else None,
            row["outcome"],
        )
        for row in csv.DictReader(runs.read_text().splitlines())
    ]


def test_a_data_frame_goes_in_and_comes_out():
    monday = datetime(2027, 1, 4, 9, tzinfo=timezone.utc)
    jobs = pandas.DataFrame(
        [
            job("a", submit=monday, priority=1.234, resumable=False, time_limit=2 * HOUR),
            job("b", submit=monday + HOUR / 2, nodes=1, cpus=1e-05),
        ]
    )
    for frame in (jobs, jobs.convert_dtypes()):
        found = allot.replay(toml=NODE + "cpus = 8", jobs=frame)
        runs = pandas.DataFrame(found.schedule)
        assert list(runs.start) == [monday, monday + HOUR]
        assert (runs.end - runs.start).sum() == 2 * HOUR
        assert runs.gpus[0] == list(range(8))
        assert pandas.DataFrame(found.accounts).account[0] == "default"
        assert found.figures["completed"] == 2


@pytest.mark.parametrize("kind", [float, numpy.float32, numpy.float64])
def test_a_whole_number_can_be_any_kind_of_float(kind):
    found = allot.replay(toml=NODE, jobs=[job(kind(8), resumable=kind(1))])
    assert [row["job"] for row in found.schedule] == ["8"]


def test_a_file_and_its_data_frames_give_one_schedule(tmp_path):
    file = tmp_path / "jobs.csv"
    file.write_text(
        "id,submit,duration,gpus,resumable\na,2027-03-14 02:30,1h,8,1\nb,2027-03-14 03:00,1h,8,\n"
    )
    for jobs in (file, pandas.read_csv(file), pandas.read_csv(file, parse_dates=["submit"])):
        starts = [row["start"].isoformat() for row in allot.replay(toml=NODE, jobs=jobs).schedule]
        assert starts == ["2027-03-14T02:30:00", "2027-03-14T03:30:00"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "id", ["=1+1", "# one", "a,b;c\td", 'say "hi"', "two\nlines", "größe", "nan", "007", "id"]
)
def test_an_id_stays_as_it_is(id):
    found = allot.replay(toml=NODE, jobs=[job(id), job("plain")])
    assert [row["job"] for row in found.schedule] == [id, "plain"]


def test_jobs_from_a_file_and_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.csv").write_text("id;submit;duration;gpus\na;0;1h;8\nb;0;1h;8\n")
    found = allot.replay(EXAMPLES / "deadlines", jobs="mine.csv", settings={"nodes.count": 2})
    assert [row["start"] for row in found.schedule] == [timedelta(), timedelta()]


def test_what_is_wrong_with_a_job_list_is_said():
    with pytest.warns(UserWarning, match='rejects "wide"'):
        found = allot.replay(toml=NODE, jobs=[job("wide", gpus=9)])
    assert (found.schedule[0]["outcome"], found.schedule[0]["start"]) == ("rejected", None)
    with pytest.warns(UserWarning, match="no jobs"):
        assert allot.replay(toml=NODE, jobs=[]).schedule == []
    with pytest.raises(allot.ConfigError, match="jobs:3: duration"):
        allot.replay(toml=NODE, jobs=[job("a"), job("b", duration=None)])
    with pytest.raises(allot.ConfigError, match='"gpus" is missing'):
        allot.replay(toml=NODE, jobs=[{"id": "a", "submit": 0, "duration": 1}])
    with pytest.raises(TypeError, match="mapping"):
        allot.replay(toml=NODE, jobs=[allot.Job("a")])

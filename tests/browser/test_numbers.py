"""The report's numbers, against those worked out here from the schedule and the input."""

import itertools
import random
from collections.abc import Callable, Iterator
from pathlib import Path

from browser_test import BrowserTest, main
from reader import GPU_CHART

HOUR = 3600
Stretch = tuple[float, float, int]


def count_of(gpus: str) -> int:
    """Of a list such as 0-3 6."""
    ranges = [part.split("-") for part in gpus.replace(",", " ").replace(";", " ").split()]
    return sum(int(ends[-1]) - int(ends[0]) + 1 for ends in ranges)


def stretch_of(row: dict[str, str]) -> Stretch:
    return float(row["start"]), float(row["end"]), count_of(row["gpus"])


def levels(stretches: list[Stretch], start: float, end: float) -> Iterator[Stretch]:
    """Their sum, between each two times at which it may change."""
    times = {start, end} | {at for own in stretches for at in own[:2] if start < at < end}
    for left, right in itertools.pairwise(sorted(times)):
        yield left, right, sum(gpus for first, last, gpus in stretches if first <= left < last)


def gpu_hours(
    stretches: list[Stretch], start: float, end: float, counted: Callable[[int], float] = float
) -> float:
    parts = levels(stretches, start, end)
    return sum(counted(gpus) * (right - left) for left, right, gpus in parts) / HOUR


class Page(BrowserTest):
    def test_the_headline_follows_the_results_and_ranks_only_equal_work(self) -> None:
        user = self.user
        # Under fifo the small job waits behind the wide one; backfill lets it pass.
        user.write_scenario(
            "long,0,4h,2,x,,4h\nwide,1m,1h,4,y,,1h\nsmall,2m,10m,1,x,,15m\n", "min_runtime"
        )
        headlines = set()
        for policies in ("fifo,backfill,fair-share", "fair-share,fifo,backfill"):
            user.open_report("compare", ".", "--policies", policies)
            headlines.add(user.text_of("#headline"))
        self.assertEqual(len(headlines), 1)
        self.assertIn("Against backfill, the strongest baseline here, fair-share", headlines.pop())
        self.assertEqual(user.text_of("#gpus figcaption .name"), "fair-share|backfill")

        user.open_report("compare", ".", "--policies", "fifo,backfill")
        fifo, backfill = (
            next(
                float(row["start"]) - 120 for row in user.schedule(policy) if row["job"] == "small"
            )
            for policy in ("fifo", "backfill")
        )
        self.assertIn(
            f"short jobs' 90th-percentile wait from {fifo / HOUR:.1f} h to {backfill:.0f} s",
            user.text_of("#headline"),
        )

        user.open_report("compare", ".", "--set", "time_slice.max_min_runtime=2h,4h,8h")
        with Path("scenario.toml").open("a") as scenario:
            scenario.write("[time_slice]\nmax_min_runtime = '2h'\n")
        rejected = [row["job"] for row in user.schedule("fair-share") if not row["start"]]
        self.assertEqual(rejected, ["long"])
        self.assertRegex(
            user.text_of("#unranked"),
            "=2h rejected 1 job with 8.0 GPU-hours.*--set workload.cap_min_runtime=true",
        )
        self.assertNotIn("=2h", user.text_of("#headline"))
        # It has by far the shortest waits, and the other two are level.
        self.assertEqual(user.text_of("#cards .best"), "")
        self.assertEqual(user.text_of(".card:first-child .label"), "2h*|4h|8h")
        self.assertEqual(user.complaints(), [])

    def test_imported_history_shows_its_dates_outcomes_and_assumptions(self) -> None:
        user = self.user
        Path("history.txt").write_text(
            "JobID|Account|User|Partition|Submit|Start|End|Timelimit|State|AllocTRES\n"
            "1|x|ann|big|2024-03-09T22:00:00|2024-03-09T22:00:00|2024-03-10T02:00:00|05:00:00"
            "|COMPLETED|gres/gpu=8\n"
            "2|y|bob|small|2024-03-09T23:00:00|2024-03-10T03:00:00|2024-03-10T05:00:00|02:00:00"
            "|TIMEOUT|gres/gpu=8\n"
            "3|y|bob|small|2024-03-09T23:30:00|2024-03-10T05:00:00|2024-03-10T06:00:00|02:00:00"
            "|CANCELLED by 7|gres/gpu=8\n"
        )
        user.run("import", "history.txt", "--scenario", "history")
        # The reader's own zone, whose clocks change that night, moves nothing.
        zone = {"timezoneId": "America/New_York"}
        user.browser.execute_cdp_cmd("Emulation.setTimezoneOverride", zone)
        user.open_report("compare", "history")
        self.assertEqual(user.text_of("#range"), "2024-03-09 22:00 to 2024-03-10 06:00")
        for assumption in ("8 GPUs", "hares", "big", "restart", "assume that they cannot"):
            self.assertIn(assumption, user.text_of("#caveats"))
        self.assertIn("fair-share if all checkpointed*", user.text_of("#cards .label"))

        second = next(row for row in user.schedule("fair-share", "history") if row["job"] == "2")
        started = float(second["start"]) / HOUR
        self.assertIn(
            f"Submitted\n2024-03-09 23:00\nStarted\n2024-03-10 {started - 2:02.0f}:00\n",
            user.tip_at(GPU_CHART, (started + 0.1) / 8),
        )
        observed = "#gpus figure:last-child .u-over"
        outcomes = [user.tip_at(observed, hour / 8).split("\n")[-1] for hour in (1, 6, 7.5)]
        self.assertEqual(outcomes, ["completed", "timed out", "cancelled"])
        self.assertEqual(user.rows_of("#account table")["Jobs completed"][-1], "1")
        user.press_button("#account-list", "y")
        self.assertEqual(user.rows_of("#account table")["Jobs completed"][-1], "0")
        self.assertEqual(user.complaints(), [])

    def test_a_manager_finds_an_account_and_sees_its_use_against_its_share(self) -> None:
        user = self.user
        dice = random.Random(1)
        teams = [f"lab{lab}/team{team}" for lab in range(10) for team in range(15)]
        jobs = {
            f"j{job}": (dice.randrange(20 * HOUR), dice.choice([1, 2, 4]), dice.choice(teams))
            for job in range(600)
        }
        rows = [
            f"{job},{submit},{dice.randrange(600, 3 * HOUR)},{gpus},{team},,1h\n"
            for job, (submit, gpus, team) in jobs.items()
        ]
        user.write_scenario("".join(rows), "min_runtime")
        Path("scenario.toml").write_text(
            "until = '24h'\n[[nodes]]\ncount = 10\ngpus = 8\n[workload]\njobs = 'jobs.csv'\n"
            "[budgets]\n" + "".join(f"'{team}' = 1\n" for team in teams)
        )
        policies = ["fair-share", "fifo"]
        schedules = [user.schedule(policy) for policy in policies]

        def expected(column: int, account: str, start: int, end: int) -> dict[str, float]:
            own = {job for job in jobs if f"{jobs[job][2]}/".startswith(f"{account}/")}
            runs = [row for row in schedules[column] if row["job"] in own]
            ends = {row["job"]: float(row["end"]) for row in runs if row["outcome"] == "completed"}
            asked = [(jobs[job][0], ends.get(job, 24 * HOUR), jobs[job][1]) for job in own]
            share = 80 / (150 if "/" in account else 10)
            owed = gpu_hours(asked, start, end, lambda gpus: min(gpus, share))
            return {
                "used": gpu_hours([stretch_of(row) for row in runs], start, end),
                "owed": owed,
                "unclaimed": share * (end - start) / HOUR - owed,
            }

        user.open_report("compare", ".", "--policies", ",".join(policies))
        listed = user.rows_of("#account-list")
        self.assertEqual((len(listed), list(listed)[:3]), (160, ["lab0", *teams[:2]]))
        for (account, cells), column in itertools.product(listed.items(), (0, 1)):
            whole = expected(column, account, 0, 24 * HOUR)
            self.assert_shows(cells[2 + 5 * column], whole["used"])
            self.assert_shows(cells[4 + 5 * column], whole["unclaimed"])

        for descending in (True, False):
            user.press_button("#account-list", "Unclaimed")
            unclaimed = [float(cells[4]) for cells in user.rows_of("#account-list").values()]
            self.assertEqual(unclaimed, sorted(unclaimed, reverse=descending))
        user.click("#search")
        user.type("LAB7")
        self.assertEqual(user.text_of("#found"), "16 of 160 accounts")

        for button in ("#closer", "#closer", "#earlier"):
            user.click(button)
        self.assertEqual(user.text_of("#range"), "6h to 12h")
        for account in ("lab7/team3", "lab7"):
            user.press_button("#account-list", account)
            shown = user.rows_of("#account table")
            for column in (0, 1):
                zoomed = expected(column, account, 6 * HOUR, 12 * HOUR)
                self.assert_shows(shown["Used, funded"][column], zoomed["used"])
                self.assert_shows(shown["Owed"][column], zoomed["owed"])
                self.assert_shows(shown["Unclaimed"][column], zoomed["unclaimed"])
        self.assertEqual(user.text_of("#account h3"), "lab7 and the 15 below it")
        title, *lines = user.tip_at("#account .u-over", 0.5 + 0.5 / 360).split("\n")
        self.assertEqual(title, "Mean GPUs for 1m from 9h")
        minute = expected(0, "lab7", 9 * HOUR, 9 * HOUR + 60)
        for text, gpus in zip(lines[1::2], [60 * minute["used"], 0, 60 * minute["owed"], 8]):
            self.assert_shows(text, gpus)
        self.assertEqual(user.complaints(), [])

    def test_an_owner_sees_one_service_alone_with_each_shortfall(self) -> None:
        user = self.user
        # Each of chat's spikes is far shorter than a pixel, and search has more to spare than that.
        spikes = [(day * 24 * HOUR, day * 24 * HOUR + 200, day % 3 + 1) for day in range(1, 30, 4)]
        Path("demand.csv").write_text(
            "time,service,gpus\n0,search,1\n"
            + "".join(f"{start},chat,{gpus}\n{end},chat,0\n" for start, end, gpus in spikes)
        )
        user.write_scenario("job,0,1h,1,x,,\n")
        Path("scenario.toml").write_text(
            "until = '30d'\n[[nodes]]\ncount = 2\ngpus = 8\n"
            "[workload]\njobs = 'jobs.csv'\ndemand = 'demand.csv'\n"
            "[[services]]\nname = 'search'\nmin_gpus = 8\n[[services]]\nname = 'chat'\nwarmup = '90s'\n"
        )
        served = [
            (start, end, -gpus)
            for row in user.schedule("fair-share")
            if (row["job"], row["outcome"]) == ("chat", "serving")
            for start, end, gpus in [stretch_of(row)]
        ]
        parts = levels(spikes + served, 0, 30 * 24 * HOUR)
        runs = [
            list(run) for short, run in itertools.groupby(parts, lambda own: own[2] > 0) if short
        ]
        self.assertGreater(len(runs), 4)

        user.open_report("simulate", ".")
        listed = user.rows_of("#service-list")
        self.assertEqual(listed["search"], ["0", "0", "0.0%", f"{7 * 30 * 24:,}"])
        self.assertEqual(listed["chat"][0], str(len(runs)))
        self.assert_shows(listed["chat"][1], sum(gpu_hours(run, 0, run[-1][1]) for run in runs))
        user.press_button("#service-list", "search")
        self.assertIn("no shortfall", user.text_of("#services figcaption"))
        self.assertIn("serving\n8\nwarming up\n0\nneeded\n1", user.tip_at("#services .u-over", 0.5))

        user.press_button("#service-list", "chat")
        user.click("#shortfalls summary")
        user.wait_for("#shortfalls tbody")
        rows = user.rows_of("#shortfalls")
        mark = [176, 18, 107]
        for run, (moment, (lasted, most, unmet, _)) in zip(runs, rows.items(), strict=True):
            start, end = run[0][0], run[-1][1]
            minutes, seconds = divmod(int(end - start), 60)
            self.assertEqual(
                (moment, lasted), (f"{start / 24 / HOUR:.0f}d", f"{minutes}m {seconds}s")
            )
            self.assertEqual(int(most), max(gpus for _, _, gpus in run))
            self.assertAlmostEqual(float(unmet), gpu_hours(run, start, end), delta=0.005)
            across = start / (30 * 24 * HOUR)
            self.assertEqual(user.colour_at(across, 0.02, "#services"), mark)
            self.assertNotEqual(user.colour_at(across + 0.02, 0.02, "#services"), mark)
            self.assertIn(f"Shortfall\n{moment}\n", user.tip_at("#services .u-over", across))

        user.press_button("#shortfalls", next(iter(rows)))
        lacking = runs[0][0][2]
        self.assertIn(
            f"serving\n0\nwarming up\n{lacking + 1}\nneeded\n{lacking}\n",
            user.tip_at("#services .u-over", 0.5),
        )
        self.assertEqual(user.complaints(), [])

    def test_a_small_lack_is_not_rounded_to_none(self) -> None:
        user = self.user
        Path("demand.csv").write_text(f"time,service,gpus\n0,chat,1\n{HOUR},chat,6\n")
        user.write_scenario("job,0,1h,1,x,,\n")
        Path("scenario.toml").write_text(
            "until = '30d'\n[[nodes]]\ncount = 2\ngpus = 8\n"
            "[workload]\njobs = 'jobs.csv'\ndemand = 'demand.csv'\n"
            "[[services]]\nname = 'chat'\nwarmup = '90s'\n"
        )
        user.open_report("simulate", ".")
        self.assertEqual(user.rows_of("#service-list")["chat"][2], "under 0.1%")


if __name__ == "__main__":
    main()

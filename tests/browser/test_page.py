"""The report in a real browser. Run one test with: test_page.py PROGRAM Page.test_NAME"""

from pathlib import Path

from browser_test import BrowserTest, main
from reader import GPU_CHART

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


class Page(BrowserTest):
    def test_the_report_shows_each_job_where_it_ran_and_zooms(self) -> None:
        user = self.user
        user.write_scenario(
            "first,0,4h,4,x,ann,2h\nsecond,3h,2h,2,y,bob,6h\nthird,7h,1h,4,x,ann,8h\n"
        )
        user.open_report("compare", ".", "--policies", "fifo,fair-share")
        self.assertIn("Against what really happened, fair-share ", user.text_of("#headline"))
        user.click("#picker button:nth-of-type(2)")
        self.assertIn("assumes that 3 jobs", user.text_of("#caveats"))
        self.assertEqual(
            user.text_of("h2"),
            "Who held each GPU|Use against share|Waits by job size|Demand against GPUs held"
            "|Fragmentation",
        )
        self.assertEqual(user.text_of("#gpus figcaption .name"), "fifo|observed")
        self.assertEqual(user.text_of("#range"), "0 to 9h")

        # Under fifo, the second job has GPUs 0 and 1 from 4h to 6h.
        at_5h = 5 / 9
        self.assertEqual(
            user.tip_at(GPU_CHART, at_5h, 0.75),
            "second\nAccount\ny\nUser\nbob\nGPUs\n2 (0–1)\nSubmitted\n3h\nStarted\n4h\nLasted\n2h\n"
            "Outcome\ncompleted",
        )
        self.assertEqual(user.tip_at(GPU_CHART, at_5h, 0.25), "")
        self.assertRegex(
            user.tip_at("#gpus figure + figure .u-over", at_5h), "(?s)^first.*how is not known$"
        )
        self.assertIn("held\n4\nasked for\n6", user.tip_at("#demand .u-over", 3.5 / 9))
        self.assertIn("fifo\n60 min", user.tip_at("#waits .u-over", 0.25))
        self.assertIn("Used, funded\n20", user.tip_at("#accounts tbody .use", 0.5))

        of_x = user.colour_at(0.1, 0.5)
        idle = user.colour_at(at_5h, 0.25)
        self.assertEqual(idle, [255, 255, 255])
        self.assertEqual(of_x, user.colour_at(7.5 / 9, 0.5))
        self.assertNotIn(of_x, [user.colour_at(at_5h, 0.75), idle])

        user.drag(user.place_in(GPU_CHART, 4.5 / 9), user.place_in(GPU_CHART, 5.5 / 9))
        self.assertIn(" to 5h ", user.text_of("#range"))
        self.assertIn("second", user.tip_at(GPU_CHART, 0.1, 0.75))
        self.assertIn("held\n2\n", user.tip_at("#demand .u-over", 0.1))
        user.mouse_at(user.place_in(GPU_CHART)).double_click().perform()
        self.assertEqual(user.text_of("#range"), "0 to 9h")

        user.drag(user.place_in(GPU_CHART, 0.5, 0.6), user.place_in(GPU_CHART, 0.6, 0.95))
        self.assertIn("second", user.tip_at(GPU_CHART, 0.5, 0.1))
        for button in ("#reset", "#closer", "#later"):
            user.click(button)
        self.assertEqual(user.text_of("#range"), "4h 30m to 9h")

        user.click("#picker button:nth-of-type(2)")
        self.assertEqual(user.text_of("#gpus figcaption .name"), "fifo|fair-share|observed")
        user.click("#reset")
        user.click("#gpus .key button:nth-of-type(2)")
        self.assertNotEqual(user.colour_at(0.1, 0.5), of_x)
        self.assertEqual(user.complaints(), [])

    def test_names_stay_text_in_the_report(self) -> None:
        user = self.user
        job = "</script><img src=job.png onerror=console.log(1)>"
        account = "<img src=account.png><!--&amp;"
        name = "<b>'${1}`\\"
        user.write_scenario(f"{job},0,1h,4,{account},{name},\nb,1h,1s,1,__proto__,,\n")
        Path("scenario.toml").rename("<b>.toml")
        user.open_report("compare", "<b>.toml", "--set", "nodes.model=<b>,<img src=model.png>")
        for text in (job, account, name):
            self.assertIn(text, user.tip_at(GPU_CHART, 0.5))
        self.assertEqual(user.text_of("#title"), "<b>")
        self.assertIn("nodes.model=<img src=model.png>", user.text_of("#headline"))
        self.assertEqual(user.text_of("#account-list tbody th"), f"__proto__|{account}")
        self.assertEqual(user.value_of("document.querySelectorAll('img, b').length"), 0)
        self.assertEqual(user.complaints(), [])

        # The same names do get noticed where they are markup.
        unsafe = Path("unsafe.html")
        unsafe.write_text(job)
        user.open(unsafe)
        complaints = "\n".join(user.complaints())
        self.assertRegex(complaints, r"(?m)^request .*job\.png$")
        self.assertRegex(complaints, r"(?m)unsafe\.html .* 1$")

    def test_the_report_shows_the_work_of_a_killed_job_as_lost(self) -> None:
        user = self.user
        user.write_scenario("rigid,0,20h,4,x,,no\nnew,1h,1h,4,y,,\n", last_column="resumable")
        user.open_report("compare", ".")
        self.assertIn("raises killed jobs from 0 to 1", user.text_of("#headline"))
        self.assertIn("GPU-hours of work lost", user.text_of("#cards"))
        self.assertIn("killed, and its work lost", user.tip_at(GPU_CHART, 0.1))
        self.assertIn("Jobs killed\n1", user.tip_at("#accounts tbody .use", 0.5))

    def test_the_report_shows_bookings_over_their_nodes_and_times(self) -> None:
        user = self.user
        team = "<img src=team.png>"
        user.write_scenario(
            f"own,2h,1h,4,{team},,\nlast,9h,1h,1,x,,\n",
            more="[[nodes]]\ngpus = 4\n"
            f"[[bookings]]\nat = '2h'\nlength = '2h'\nnodes = [0]\naccount = '{team}'\n"
            "[[bookings]]\nat = '6h'\nlength = '1h'\nnodes = [1]\n",
        )
        user.open_report("simulate", ".")
        self.assertEqual(
            user.text_of("#gpus .key .booked + .name"), f"booked for {team}|maintenance"
        )
        self.assertEqual(
            user.tip_at(GPU_CHART, 0.35, 0.75),
            f"Booking\nBooked for\n{team}\nNodes\n0\nFrom\n2h\nUntil\n4h",
        )
        self.assertRegex(user.tip_at(GPU_CHART, 0.25, 0.75), f"(?s)^own.*Booked for\n{team}$")
        self.assertIn("maintenance\nNodes\n1", user.tip_at(GPU_CHART, 0.65, 0.25))
        self.assertEqual(user.tip_at(GPU_CHART, 0.35, 0.25), "")
        self.assertEqual(user.tip_at(GPU_CHART, 0.45, 0.75), "")

        frame, idle = [28, 36, 48], [255, 255, 255]
        self.assertEqual(user.colour_at(0.4, 0.75), frame)
        self.assertEqual(user.colour_at(0.4, 0.25), idle)
        self.assertEqual(user.value_of("document.querySelectorAll('img').length"), 0)

        user.click("#stacked")
        self.assertEqual(user.colour_at(0.4, 0.75), idle)
        self.assertNotIn("maintenance", user.text_of("#gpus .key"))
        self.assertEqual(user.complaints(), [])

    def test_the_report_shows_each_run_of_an_amended_job_as_it_was(self) -> None:
        user = self.user
        user.write_scenario(
            "job,0,2h,4,x,,\n",
            more="[[events]]\nat = '1h'\nnode = 0\naction = 'fail'\n"
            "[[events]]\nat = '2h'\nnode = 0\naction = 'restore'\n"
            "[[changes]]\nat = '90m'\njob = 'job'\naction = 'amend'\naccount = 'y'\ngpus = 2\n",
        )
        user.open_report("simulate", ".")
        self.assertIn("Account\nx\nGPUs\n4 (0–3)", user.tip_at(GPU_CHART, 0.1, 0.75))
        self.assertIn("Account\ny\nGPUs\n2 (0–1)", user.tip_at(GPU_CHART, 0.75, 0.75))
        self.assertIn("held\n2\nasked for\n2", user.tip_at("#demand .u-over", 0.75))
        self.assertEqual(user.complaints(), [])

    def test_reports_of_every_kind_open_cleanly_and_fit_a_narrow_window(self) -> None:
        user = self.user

        def check(headline: str, *command: str) -> None:
            user.open_report(*command, width=380)
            self.assertIn(headline, user.text_of("#headline"))
            user.tip_at(GPU_CHART, 0.5)
            user.click("#stacked")
            user.click("#closer")
            self.assertLessEqual(user.value_of("document.documentElement.scrollWidth"), 380)
            self.assertEqual(user.complaints(), [])

        check("fifo completes", "demo", "--policies", "fifo")
        self.assertIn("Services", user.text_of("h2"))
        check("the strongest baseline", "compare", str(EXAMPLES / "maintenance-drain"))
        self.assertIn("drained or failed", user.text_of("#gpus .key"))
        user.write_scenario("")
        user.open_report("compare", ".")
        self.assertEqual((user.text_of("#headline"), user.text_of("h2")), ("No job ran.", ""))
        user.write_scenario("too-wide,0,1h,9,x,,0\n")
        check("Against what really happened", "compare", ".")
        user.write_scenario(f"long,0,3000d,1,{'x' * 200},,\n")
        check("completes 1 of 1 job", "simulate", ".", "--policy", "fifo")


if __name__ == "__main__":
    main()

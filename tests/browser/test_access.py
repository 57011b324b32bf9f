"""The report without a mouse, on a phone, and with many columns and long names."""

from browser_test import BrowserTest, main
from reader import GPU_CHART
from selenium.webdriver import Keys

JOBS = "first,0,4h,4,x,ann,\nsecond,3h,2h,2,y,bob,\nblink,3h,20s,1,y,bob,\nthird,7h,1h,4,x,ann,\n"


class Page(BrowserTest):
    def tab_to(self, selector: str) -> str:
        """Gives the tip that shows there."""
        for _ in range(60):
            tip = self.user.type(Keys.TAB)
            if self.user.value_of("document.activeElement.matches(arguments[0])", selector):
                return tip
        self.fail(f"the tab key never reaches {selector}")

    def test_the_keyboard_reaches_every_value_of_a_tip(self) -> None:
        user = self.user
        user.write_scenario(JOBS)
        user.open_report("simulate", ".", "--policy", "fifo")
        by_mouse = user.tip_at(GPU_CHART, 0.1)
        self.tab_to(GPU_CHART)
        self.assertEqual(user.type(Keys.HOME), by_mouse)
        self.assertRegex(user.type(Keys.RIGHT), "^second")
        # This run is narrower than a pixel until the chart is zoomed.
        user.type(Keys.LEFT, "+", "+", "+", "+", Keys.RIGHT)
        self.assertRegex(user.type(Keys.UP), "^blink")
        self.assertEqual(user.type(Keys.ESCAPE), "")
        before = user.text_of("#range")
        user.type(Keys.END, Keys.RIGHT)
        self.assertNotEqual(user.text_of("#range"), before)
        user.type("0")
        self.assertEqual(user.text_of("#range"), "0 to 8h")

        self.tab_to("#account-list tbody button")
        user.type(Keys.DOWN, Keys.ENTER)
        self.assertEqual(user.text_of(":focus"), "y")
        tabled = user.rows_of("#account table")
        self.assertIn("its share\n2", self.tab_to("#account .u-over"))
        self.tab_to("#waits .u-over")
        self.assertEqual(user.type(Keys.HOME), "GPUs: 1; jobs: 1\nfifo\n60 min")
        self.assertRegex(user.type(Keys.RIGHT, Keys.RIGHT), "^GPUs: 4–7; jobs: 2")
        self.tab_to("#demand .u-over")
        self.assertIn("from 5m\nheld\n4\nasked for\n4", user.type(Keys.HOME, Keys.RIGHT))
        self.assertIn("free but scattered", self.tab_to("#fragmentation .u-over"))

        _, *lines = user.tip_at("#account-list tbody tr:last-child .use", 0.5).split("\n")
        for label, value in zip(lines[::2], lines[1::2], strict=True):
            self.assertEqual(tabled[label], [value])
        self.assertEqual(user.complaints(), [])

    def test_a_phone_zooms_puts_tips_away_and_keeps_the_labels_of_tables(self) -> None:
        user = self.user
        user.write_scenario(JOBS + "".join(f"j{n},0,0s,1,team{n},,\n" for n in range(40)))
        user.open_report("compare", ".", "--policies", "fifo,backfill", width=390)

        def at(*parts: float) -> list[tuple[float, float]]:
            return [user.place_in(GPU_CHART, across) for across in parts]

        def tap(places: list[tuple[float, float]]) -> str:
            user.touch(places)
            return user.text_of("#tooltip")

        self.assertRegex(tap(at(0.1)), "^first")
        self.assertEqual(tap(at(0.1)), "")
        self.assertRegex(tap(at(0.95)), "^third")
        self.assertEqual(tap([user.place_in("#gpus .u-over", -0.1)]), "")
        self.assertRegex(tap(at(0.1)), "^first")
        user.value_of("scrollBy(0, 40)")
        self.assertEqual(user.text_of("#tooltip"), "")

        user.touch(at(0.51), at(0.6), at(0.74))
        self.assertRegex(user.text_of("#range"), "^4h .* to 5h 5")
        tap([user.place_in("#reset")])
        user.wait_for("#reset:disabled")
        user.touch(at(0.375, 0.625), at(0.3, 0.7), at(0.24, 0.76))
        self.assertRegex(user.text_of("#range"), "^2h .* to 5h 5")

        def shown_at(across: float, down: float) -> str:
            place = user.place_in("#accounts .scrolls", across, down)
            found = "document.elementFromPoint(...arguments[0]).closest('th, td').textContent"
            return user.value_of(found, place)

        user.value_of("document.querySelector('#accounts .scrolls').scrollTo(9999, 9999)")
        self.assertEqual((shown_at(0.05, 0.1), shown_at(0.9, 0.1)), ("Account", "Wait p90"))
        self.assertEqual(shown_at(0.05, 0.93), "y")
        self.assertEqual(
            user.value_of("document.querySelector('#zoom').getBoundingClientRect().y"), 0
        )
        self.assertEqual(user.complaints(), [])

    def test_terms_are_explained_and_names_and_colours_stay_distinct(self) -> None:
        user = self.user
        names = [f"{'research_' * 8}{middle}{'-pretraining' * 6}" for middle in "ab"]
        user.write_scenario("".join(f"{name},0,1h,4,{name},,\n" for name in names))
        graces = ",".join(f"{minutes}m" for minutes in range(1, 15))
        user.open_report("compare", ".", "--set", f"time_slice.grace={graces}", width=390)
        colours = user.value_of(
            "[...document.querySelectorAll('#picker .dot')].map((dot) => dot.style.color)"
        )
        self.assertEqual(len(set(colours) - {""}), 14)
        self.assertEqual(user.text_of("#account-list tbody .name"), "|".join(names))
        cut = (
            "[...document.querySelectorAll('.name')].filter((name) => name.getBoundingClientRect()"
            ".right > name.parentNode.getBoundingClientRect().right + 1).length"
        )
        self.assertEqual(user.value_of(cut), 0)
        self.assertLessEqual(user.value_of("document.documentElement.scrollWidth"), 390)

        user.open_report("demo", "--policies", "fifo")
        user.click("#more")
        meanings = user.text_of("#figures .meaning, #cards .meaning").split("|")
        self.assertEqual(len(meanings), len(user.rows_of("#figures")) + 6)
        self.assertTrue(all(meanings))
        self.assertIn("in order of arrival", user.text_of("#columns"))
        self.assertEqual(user.complaints(), [])


if __name__ == "__main__":
    main()

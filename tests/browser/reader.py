"""A user who makes reports, and looks at them in a headless Chromium."""

import csv
import json
import os
import subprocess
import time
from pathlib import Path

from selenium.webdriver import ActionChains, Chrome, ChromeOptions
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.wait import WebDriverWait

GPU_CHART = "#gpus .u-over"
Point = tuple[float, float]


def start_browser(chromium: str, driver: str) -> Chrome:
    options = ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    for flag in (
        "--headless",
        "--no-first-run",
        "--disable-gpu",
        "--disable-quic",
        "--disable-sync",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--remote-debugging-pipe",
    ):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # It will not start as root otherwise.
    return Chrome(service=Service(driver), options=options)


class Reader:
    """Works in the current folder. A dialog on the page makes the next call raise."""

    def __init__(self, program: str, browser: Chrome) -> None:
        self.program = program
        self.browser = browser

    def write_scenario(
        self, jobs: str, last_column: str = "observed_start", more: str = ""
    ) -> None:
        scenario = '[[nodes]]\ngpus = 4\n[workload]\njobs = "jobs.csv"\n'
        Path("scenario.toml").write_text(scenario + more)
        Path("jobs.csv").write_text(f"id,submit,duration,gpus,account,user,{last_column}\n{jobs}")

    def run(self, *arguments: str) -> str:
        done = subprocess.run([self.program, *arguments], check=True, stdout=subprocess.PIPE)
        return done.stdout.decode()

    def schedule(self, policy: str, scenario: str = ".") -> list[dict[str, str]]:
        """The rows of a replay's schedule."""
        self.run("simulate", scenario, "--policy", policy, "--schedule", "schedule.csv")
        return list(csv.DictReader(Path("schedule.csv").read_text().splitlines()))

    def open_report(self, *arguments: str, width: int = 1200) -> None:
        self.run(*arguments, "--report", "report.html")
        self.open(Path("report.html"), width)

    def open(self, page: Path, width: int = 1200) -> None:
        # A real window cannot be as narrow as a phone's.
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.browser.get(page.resolve().as_uri())

    def value_of(self, expression: str, *arguments: object):
        """The value of JavaScript, once all that came before it is drawn."""
        script = f"return new Promise(requestAnimationFrame).then(() => {expression})"
        return self.browser.execute_script(script, *arguments)

    def text_of(self, selector: str) -> str:
        """The texts of the elements that are not hidden."""
        return self.value_of(
            "[...document.querySelectorAll(arguments[0])]"
            ".filter((found) => found.checkVisibility()).map((found) => found.innerText).join('|')",
            selector,
        )

    def wait_for(self, selector: str) -> None:
        WebDriverWait(self.browser, 60, 0.02).until(lambda _: self.text_of(selector))

    def rows_of(self, table: str) -> dict[str, list[str]]:
        """The cells of a table's body, under each row's head."""
        rows = self.value_of(
            "[...document.querySelectorAll(arguments[0])]"
            ".map((row) => [...row.cells].map((cell) => cell.textContent))",
            f"{table} tbody tr",
        )
        return {head: cells for head, *cells in rows}

    def press_button(self, within: str, text: str) -> None:
        """Clicks the first button with this text."""
        button = self.value_of(
            "[...document.querySelectorAll(arguments[0])].find((own) => own.textContent === arguments[1])",
            f"{within} button",
            text,
        )
        self.value_of("arguments[0].scrollIntoView({block: 'center'})", button)
        button.click()

    def type(self, *keys: str) -> str:
        """Presses keys, and gives the tip that shows then."""
        ActionChains(self.browser).send_keys(*keys).perform()
        return self.text_of("#tooltip")

    def touch(self, *moments: list[Point]) -> None:
        """Puts fingers down at the first places, moves them through the others, and lifts them."""
        self.browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": True})
        kinds = ["touchStart", *["touchMove"] * (len(moments) - 1), "touchEnd"]
        for kind, places in zip(kinds, [*moments, []], strict=True):
            if not places:
                time.sleep(
                    0.1
                )  # A finger that is lifted in motion flings, and the next tap is lost.
            points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(places)]
            self.browser.execute_cdp_cmd(
                "Input.dispatchTouchEvent", {"type": kind, "touchPoints": points}
            )

    def place_in(self, selector: str, across: float = 0.5, down: float = 0.5) -> Point:
        """A place in an element, by parts of its width and height. It is scrolled into view."""
        element = "document.querySelector(arguments[0])"
        self.value_of(element + ".scrollIntoView({block: 'center'})", selector)
        box = self.value_of(element + ".getBoundingClientRect().toJSON()", selector)
        return box["x"] + across * box["width"], box["y"] + down * box["height"]

    def mouse_at(self, place: Point) -> ActionChains:
        mouse = ActionChains(self.browser, duration=0)
        mouse.w3c_actions.pointer_action.move_to_location(*place)
        return mouse

    def click(self, selector: str) -> None:
        self.mouse_at(self.place_in(selector)).click().perform()

    def drag(self, start: Point, end: Point) -> None:
        mouse = self.mouse_at(start).click_and_hold()
        mouse.move_by_offset(end[0] - start[0], end[1] - start[1]).release().perform()

    def tip_at(self, selector: str, across: float, down: float = 0.5) -> str:
        self.mouse_at(self.place_in(selector, across, down)).perform()
        return self.text_of("#tooltip")

    def colour_at(self, across: float, down: float, section: str = "#gpus") -> list[int]:
        """The red, green and blue that a section's first chart shows at a place."""
        x, y = self.place_in(f"{section} .u-over", across, down)
        left, top = self.value_of(
            "(({x, y}) => [x, y])(document.querySelector(arguments[0]).getBoundingClientRect())",
            f"{section} canvas",
        )
        # Reading the chart's own canvas would draw a warning.
        return self.value_of(
            "{ const copy = new OffscreenCanvas(1, 1).getContext('2d');"
            f"copy.drawImage(document.querySelector('{section} canvas'), {left - x}, {top - y});"
            "return [...copy.getImageData(0, 0, 1, 1).data].slice(0, 3); }"
        )

    def complaints(self) -> list[str]:
        """Console messages, exceptions and requests for more than the page, since the last call."""
        found = [entry["message"] for entry in self.browser.get_log("browser")]
        for entry in self.browser.get_log("performance"):
            event = json.loads(entry["message"])["message"]
            if event["method"] == "Network.requestWillBeSent":
                address = event["params"]["request"]["url"]
                if address != self.browser.current_url and not address.startswith("data:"):
                    found.append(f"request {address}")
        return found

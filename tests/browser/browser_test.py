"""What the browser tests share. Importing it skips a test where a program is missing."""

import contextlib
import os
import shutil
import sys
import tempfile
import unittest

CHROMIUM = shutil.which(os.environ.get("ALLOT_CHROMIUM", "chromium"))
DRIVER = shutil.which("chromedriver")
SKIPPED = 77

try:
    from reader import Reader, start_browser
except ModuleNotFoundError as missing:
    print(f"skipped: {missing}")
    sys.exit(SKIPPED)


class BrowserTest(unittest.TestCase):
    program = ""

    def setUp(self) -> None:
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        self.user = Reader(self.program, self.enterContext(start_browser(CHROMIUM, DRIVER)))

    def assert_shows(self, text: str, amount: float) -> None:
        """The text is the amount, rounded as the page rounds."""
        within = 0.051 if amount < 100 else 0.51
        self.assertAlmostEqual(float(text.replace(",", "")), amount, delta=within)


def main() -> None:
    if not CHROMIUM or not DRIVER:
        print("skipped: chromium or chromedriver is not installed")
        sys.exit(SKIPPED)
    BrowserTest.program = os.path.abspath(sys.argv.pop(1))
    unittest.main()

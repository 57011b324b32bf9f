"""Runs one test under cluster.sh: run.py PROGRAM MODULE FUNCTION."""

import importlib
import sys
from pathlib import Path

from site_under_test import Site


def main() -> None:
    program, module, function = sys.argv[1:]
    site = Site(Path(program))
    try:
        getattr(importlib.import_module(Path(module).stem), function)(site)
        site.stop_allot()
    except Exception:
        site.print_state()
        raise


if __name__ == "__main__":
    main()

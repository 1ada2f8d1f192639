"""Run one share of some tests, and record each outcome at once. Other arguments are pytest's.

`bench.gpu_check` starts several of these side by side, so that it needs no pytest-xdist.
"""

import argparse
import json
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass(frozen=True)
class Share:
    """A plug-in for pytest. It records tracebacks too, which pytest prints only at its end."""

    index: int
    count: int
    records: Path

    @pytest.hookimpl(trylast=True)  # after the selection by markers
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = items[self.index :: self.count]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed and self.index == 0:  # every share meets the same
            self._record(report, 0)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            self._record(report, report.duration)

    def _record(self, report: pytest.CollectReport | pytest.TestReport, seconds: float) -> None:
        record = {
            "test": report.nodeid,
            "outcome": report.outcome,
            "seconds": round(seconds, 2),
            "details": report.longreprtext,
        }
        with self.records.open("ab", buffering=0) as file:  # in one write: other shares append too
            file.write(f"{json.dumps(record)}\n".encode())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--share", type=int, nargs=2, metavar=("INDEX", "COUNT"), required=True)
    parser.add_argument("--records", type=Path, required=True, help="gets a JSON line for a test")
    parser.add_argument("--unpooled", action="store_true", help="allocate each array by itself")
    options, for_pytest = parser.parse_known_args()
    if options.unpooled:  # memory from CuPy's pool would hide overruns from the sanitizer
        import cupy

        cupy.cuda.set_allocator(None)
    status = pytest.main(for_pytest, plugins=[Share(*options.share, options.records)])
    # A share may be empty. Whether any test ran is judged from the records of all.
    return 0 if status == pytest.ExitCode.NO_TESTS_COLLECTED else status


if __name__ == "__main__":
    sys.exit(main())

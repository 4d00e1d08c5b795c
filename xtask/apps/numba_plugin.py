"""A pytest plugin that keeps a journal of tests, and passes over those that the journal has.

A test is entered as crashed before it starts, and again with its outcome when it has ended.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import pytest

CRASHED = "a crash or a time-out"


@pytest.fixture(scope="class")
def initialize_from_pytest_config(request: pytest.FixtureRequest) -> None:
    """numba-cuda's tests ask for this fixture, which its wheel lacks."""
    request.cls._dump_failed_filechecks = False


def read_journal(path: Path) -> dict[str, tuple[str, str]]:
    """The outcome of each test, and its message."""
    lines = path.read_text().splitlines() if path.exists() else []
    return {test: (outcome, message) for test, outcome, message in map(json.loads, lines)}


def name_of(item: pytest.Item) -> str:
    return f"{item.path.parent.name}/{item.path.name}::{item.nodeid.partition('::')[2]}"


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.reports: list[pytest.TestReport] = []

    def enter(self, test: str, outcome: str, message: str) -> None:
        with self.path.open("a") as file:
            print(json.dumps([test, outcome, message]), file=file)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.enter(report.nodeid, report.outcome, report.longreprtext)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        done = read_journal(self.path)
        items[:] = [item for item in items if name_of(item) not in done]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.reports.append(report)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        self.enter(name_of(item), "failed", CRASHED)
        self.reports.clear()
        result = yield
        self.enter(name_of(item), *self.outcome())
        return result

    def outcome(self) -> tuple[str, str]:
        """The worst of the test's phases and subtests. A failure that the test expects is a pass."""
        for report in self.reports:
            if report.failed:
                return "failed", f"{report.longreprtext}\n{self.reports[-1].capstderr}"
        for report in self.reports:
            if report.skipped and not hasattr(report, "wasxfail"):
                return "skipped", report.longrepr[2].removeprefix("Skipped: ")
        return "passed", ""


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--journal", type=Path)


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Journal(config.getoption("journal")))

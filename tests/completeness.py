"""A run of all the tests fails if a file is passed over, or a skip is not among those allowed."""

import os
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
_skips = {}
_seen = set()


def pytest_collectreport(report):
    if report.skipped:
        pytest_runtest_logreport(report)


def pytest_runtest_logreport(report):
    _seen.add(report.nodeid.partition("::")[0])
    if report.skipped:
        _skips[report.nodeid] = report.longrepr[2].removeprefix("Skipped: ")


def faults_of(files, seen, skips, allowed):
    """With `allowed`, a skip's reason must hold one of its lines."""
    faults = [f"{file} was not collected" for file in sorted(set(files) - set(seen))]
    if allowed is not None:
        reasons = [line for line in allowed if line.strip() and not line.startswith("#")]
        unknown = ((t, why) for t, why in skips.items() if not any(r in why for r in reasons))
        faults += [f"{test} may not be skipped: {why}" for test, why in unknown]
    return faults


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session):
    config = session.config
    is_whole = config.args_source is pytest.Config.ArgsSource.TESTPATHS
    chooses = any(
        map(vars(config.option).get, ("keyword", "markexpr", "fuzz", "collectonly", "lf", "ignore"))
    )
    if hasattr(config, "workerinput") or session.exitstatus or chooses or not is_whole:
        return
    files = (path.relative_to(config.rootpath).as_posix() for path in TESTS.rglob("test_*.py"))
    listed = os.environ.get("ASC_INDEX_ALLOWED_SKIPS")
    allowed = Path(listed).read_text().splitlines() if listed else None
    for fault in faults_of(files, _seen, _skips, allowed):
        print(f"\nFAILED: {fault}")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED

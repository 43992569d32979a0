"""Runs SciPy's own tests of `scipy.ndimage` against `warpline.ndimage`.

    python scipy_suite.py [--at-least=N] [--device=cuda] [--records=FILE] [pytest's options]

It needs pytest, SciPy and hypothesis.

Each test that calls a public function gets one verdict:

    passes    warpline answered every call, and the test passed.
    lacking   warpline raised NotImplementedError. That counts even where the test passed, because
              `pytest.raises(RuntimeError)` accepts it.
    differs   The test failed in another way: a value, a dtype or an exception.
"""

import collections
import functools
import json
import re
import sys
from collections.abc import Callable, Generator
from typing import Any

import pytest
import scipy.ndimage
from scipy._lib import _array_api

import warpline.ndimage

VERDICTS = ("passes", "lacking", "differs")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("warpline")
    group.addoption("--at-least", type=int, default=0, help="fail unless this many tests pass")
    group.addoption("--device", help="warpline's `device` for each call, such as cuda")
    group.addoption("--records", help="write one line of JSON for each test to this file")


def pytest_configure(config: pytest.Config) -> None:
    config.option.tbstyle = "no"  # Thousands of tracebacks would take many minutes to format.
    config.pluginmanager.register(Census(config.option))


class Census:
    def __init__(self, options: Any) -> None:
        self.options = options
        self.records: list[dict[str, str]] = []
        # The functions that the current test has called, and why any of them refused.
        self.called: list[str] = []
        self.refusals: list[str] = []
        # The swap precedes collection, since some tests have functions as their parameters.
        # SciPy's marks look each function up in this table.
        table = getattr(_array_api, "xp_capabilities_table", {})
        for name in scipy.ndimage.__all__:
            theirs = getattr(scipy.ndimage, name)
            if callable(theirs):
                swapped = self.stand_in(name, theirs, getattr(warpline.ndimage, name, None))
                setattr(scipy.ndimage, name, swapped)
                if theirs in table:
                    table[swapped] = table[theirs]

    def stand_in(self, name: str, theirs: Callable[..., Any], ours: Any) -> Callable[..., Any]:
        device = {"device": self.options.device} if self.options.device else {}

        @functools.wraps(theirs)
        def function(*args: Any, **kwargs: Any) -> Any:
            self.called.append(name)
            try:
                if ours is None:
                    raise NotImplementedError("absent")
                return ours(*args, **kwargs, **device)
            except NotImplementedError as error:
                self.refusals.append(f"{name}: {_kind_of(str(error))}")
                raise

        return function

    def pytest_runtest_setup(self) -> None:
        self.called, self.refusals = [], []

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        error = call.excinfo
        ended = call.when == "call" or (call.when == "setup" and error)
        if ended and self.called and not report.skipped:
            record = {"file": item.path.name, "test": item.nodeid.partition("::")[2]}
            if self.refusals:
                verdict, why = "lacking", self.refusals[0]
            elif error:
                text = " ".join(str(error.value).split())
                record["error"] = text[:600]
                verdict = "differs"
                why = f"{self.called[-1]}: {error.typename}: {_kind_of(text)[:70]}"
            else:
                verdict, why = "passes", self.called[-1]
            self.records.append({**record, "verdict": verdict, "why": why})
        if report.failed and self.called:
            report.outcome, report.longrepr = "passed", None  # The last line is the result.
        return report

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if sum(record["verdict"] == "passes" for record in self.records) < self.options.at_least:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_unconfigure(self) -> None:
        if self.options.records:
            with open(self.options.records, "w") as lines:
                lines.writelines(json.dumps(record) + "\n" for record in self.records)
        for verdict in VERDICTS[1:]:
            reasons = collections.Counter(r["why"] for r in self.records if r["verdict"] == verdict)
            print(f"\n{verdict}:")
            for why, count in reasons.most_common():
                print(f"{count:6}  {why}")
        print(f"\n{'':24}" + "".join(f"{verdict:>9}" for verdict in VERDICTS))
        by_file = collections.Counter((r["file"], r["verdict"]) for r in self.records)
        for file in sorted({file for file, _ in by_file}):
            print(f"{file:24}" + "".join(f"{by_file[file, verdict]:9}" for verdict in VERDICTS))
        total = collections.Counter(r["verdict"] for r in self.records)
        print(
            f"{total['passes']} of {len(self.records)} of SciPy's ndimage tests pass, "
            f"{total['differs']} differ"
        )


def _kind_of(message: str) -> str:
    """A message with no advice and no particular numbers, so that like ones group."""
    message = message.partition(" is not implemented")[0]
    message = re.sub(r"[(\[][-\d., ]*[)\]]", "(..)", message)
    return re.sub(r"(?<![\w.])-?\d[\d.e+-]*", "N", message)


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    options = ["-qq", "-p", "no:cacheprovider", "--disable-warnings", "--assert=plain"]
    options += ["--pyargs", "scipy.ndimage.tests"]
    sys.exit(pytest.main(options + sys.argv[1:], plugins=[sys.modules[__name__]]))

import os
import shutil
import subprocess
import sys

import pytest

from tests import completeness

PASSES = "def test_it(): pass"
SKIPS = "import pytest\ndef test_it(): pytest.skip('needs a unicorn')"


@pytest.mark.parametrize(
    ("place", "test", "allowed", "fault"),
    [
        ("build/test_b.py", PASSES, "", "tests/build/test_b.py was not collected"),
        ("test_b.py", SKIPS, "# needs a unicorn", "may not be skipped: needs a unicorn"),
        ("test_b.py", "import pytest; pytest.importorskip('unicorn')", "", "may not be skipped"),
        ("test_b.py", SKIPS, "a unicorn", None),
    ],
)
def test_a_run_fails_for_what_it_did_not_run(tmp_path, place, test, allowed, fault):
    (tests := tmp_path / "tests").joinpath("build").mkdir(parents=True)
    shutil.copy(completeness.__file__, tests / "conftest.py")
    (tmp_path / "pytest.ini").write_text("[pytest]\ntestpaths = tests")
    (tmp_path / "allowed").write_text(allowed)
    (tests / "test_a.py").write_text(PASSES)
    (tests / place).write_text(test)
    only = {"ASC_INDEX_ALLOWED_SKIPS": "allowed", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "xdist", "-p", "xdist.looponfail", "-n", "1"]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | only, capture_output=True, text=True
    )
    assert done.returncode == bool(fault), done.stdout + done.stderr
    assert (fault or "1 passed, 1 skipped") in done.stdout

import ctypes
import os
import select
import signal
import subprocess
import sys

import pytest

from curate.errors import RunError
from curate.extraction.isolation import map_isolated


@pytest.mark.parametrize("crash", [lambda: ctypes.string_at(0), os.abort], ids=["segfault", "abort"])
@pytest.mark.parametrize("bad", [{0}, {2, 3}, {5}, set(range(6))])
def test_a_native_crash_costs_only_its_item(crash, bad):
    results = map_isolated(lambda item: crash() if item in bad else "x" * 100_000 * item, 6, None)
    assert results == [None if item in bad else "x" * 100_000 * item for item in range(6)]


def test_a_killed_child_stops_the_run_instead_of_blaming_a_page():
    with pytest.raises(RunError, match="fewer --workers"):
        map_isolated(lambda item: item == 1 and os.kill(os.getpid(), signal.SIGKILL), 3, None)


def test_a_bug_in_the_child_stops_the_run_and_is_shown(capfd):
    with pytest.raises(RunError):
        map_isolated(lambda item: 1 / item, 2, None)
    assert "ZeroDivisionError" in capfd.readouterr().err


def test_the_child_does_not_outlive_its_parent():
    script = (
        "import time; from curate.extraction.isolation import map_isolated\n"
        "map_isolated(lambda item: time.sleep(0.05) if item else print('started', flush=True), 2000, None)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"started\n"
        parent.kill()
        # The child holds the same output open, so the end of it means that both are gone.
        assert select.select([parent.stdout], [], [], 30)[0]
        assert parent.stdout.read() == b""

"""The demo tells its story on a real copy, and leaves nothing behind."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

DEMO = Path(__file__).resolve().parents[2] / "scripts" / "demo"


def folder_named_in(output):
    return Path(re.search(r"is running in (\S+),", output)[1])


def test_the_story(tmp_path):
    elsewhere = {"PGHOST": str(tmp_path), "PGPORT": "1", "PGSERVICE": "none"}
    output = subprocess.check_output([DEMO], env={**os.environ, **elsewhere}, text=True)

    masked = "".join(re.findall(r"^staging=# .*\n((?: .*\n)*)", output, re.M))
    assert "real" not in masked.lower() and "202 000" not in masked
    assert len(set(re.findall(r"\S+@example\.\w+", masked))) == 3
    assert re.findall(r"^ +\d \| +\d \| +(\d+)", masked, re.M) == ["1900", "4000"]
    assert re.search(r"email +\| phone", masked)
    assert re.findall(r"equals|missing|repaired|finished", output) == [
        "equals", "missing", "missing", "repaired", "equals", "equals", "finished"]
    assert masked.split()[-1] == "3"
    assert not folder_named_in(output).exists()


@pytest.mark.parametrize("send, number", [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)],
                         ids=["ctrl-c", "kill"])
def test_an_interrupted_demo_cleans_up(send, number):
    # A shell cannot trap a signal that it inherits as ignored, as background jobs do.
    with subprocess.Popen(["env", "--default-signal=INT", DEMO], stdout=subprocess.PIPE,
                          text=True, start_new_session=True) as demo:
        folder = folder_named_in(demo.stdout.readline())
        postmaster = int((folder / "data" / "postmaster.pid").read_text().split()[0])
        next(line for line in demo.stdout if "following the source" in line)
        send(demo.pid, number)
        demo.communicate()

    assert demo.returncode == 128 + number
    assert not folder.exists()
    with pytest.raises(ProcessLookupError):
        os.kill(postmaster, 0)
    with pytest.raises(ProcessLookupError):
        os.killpg(demo.pid, 0)

"""The demo tells its story with real events, and leaves nothing behind."""

import hashlib
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness.database import changes, parse_json

DEMO = Path(__file__).resolve().parents[2] / "scripts" / "demo"


def folder_named_in(output):
    return Path(re.search(r"is running in (\S+),", output)[1])


def test_the_story(tmp_path):
    elsewhere = {"PGHOST": str(tmp_path), "PGPORT": "1", "PGSERVICE": "none"}
    output = subprocess.check_output([DEMO], env={**os.environ, **elsewhere}, text=True)

    events = changes([parse_json(line) for line in re.findall(r"^ +(\{.*)$", output, re.M)])
    assert [(event["op"], event.get("key")) for event in events[:5]] == [
        ("insert", {"id": 1}), ("update", {"id": 1}), ("insert", {"id": 2}),
        ("delete", {"id": 1}), ("skipped", None)]
    assert events[2]["new"] == {
        "id": 2, "amount": 20, "email": hashlib.md5(b"two@example.com").hexdigest()}
    assert "@" not in str(events)
    assert re.search(r"ERROR: .*orders.*HINT: .*ALTER TABLE", output, re.S)
    assert "(no events)" in output
    assert re.findall(r"^ +(\d\|[\d.]+)\|\w{32}$", output, re.M) == [
        "2|25", "3|5"] + ["1|99", "2|25", "4|70.25"] * 2
    assert output.endswith("The copy equals the query.\n")
    assert not folder_named_in(output).exists()


@pytest.mark.parametrize("send, number", [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)],
                         ids=["ctrl-c", "kill"])
def test_an_interrupted_demo_cleans_up(send, number):
    # A shell cannot trap a signal that it inherits as ignored, as background jobs do.
    with subprocess.Popen(["env", "--default-signal=INT", DEMO], stdout=subprocess.PIPE,
                          text=True, start_new_session=True) as demo:
        folder = folder_named_in(demo.stdout.readline())
        postmaster = int((folder / "data" / "postmaster.pid").read_text().split()[0])
        send(demo.pid, number)
        demo.communicate()

    assert demo.returncode == 128 + number
    assert not folder.exists()
    with pytest.raises(ProcessLookupError):
        os.kill(postmaster, 0)

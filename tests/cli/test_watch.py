"""`build --watch` and `serve`, as processes beside the user's other commands."""

import json
import shutil
import subprocess
import sys
import time

from serving import Client, serving

pytest_plugins = ["tests.sample_home"]


def test_build_goes_on_watching_and_locks_nobody_out(command, home):
    line = [sys.executable, "-m", "asc_index", "build", "--watch", "--json", "--workers=1"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert json.loads(process.stdout.readline())["added"] == 0
            command("build --workers 1")
            shutil.copyfile("her.jpg", "photos/1984/new.jpg")
            assert json.loads(process.stdout.readline())["added"] == 1
        finally:
            process.terminate()
    assert process.returncode == 0 or sys.platform == "win32"
    [face] = json.loads(command("status photos/1984/new.jpg --json").out)["files"][0]["faces"]
    assert (face["person"], face["confirmed"]) == ("Grace Hopper", False)
    assert "cannot watch" in command("build --watch --dry-run", 2).err


def test_serve_watches_unless_told_not_to(home):
    shutil.copyfile("her.jpg", "photos/new.jpg")
    with serving("faces.asc", "--no-watch") as server:
        assert Client(server).get("activity")["watching"] is None
    with serving("faces.asc") as server:
        client, deadline = Client(server), time.monotonic() + 60
        while not (builds := client.get("builds")["builds"]) and time.monotonic() < deadline:
            time.sleep(0.1)
        assert builds[0]["result"]["added"] == 1
        client.finish("build")

import json
import os
import signal
import subprocess
import sys
import time

import httpx
import psutil
import pytest
from PIL import Image
from serving import Client, serving

from asc_index import Index

PHOTOS = 600


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_ctrl_c_during_a_build_keeps_what_is_done_and_leaves_no_process(hopper, tmp_path):
    photos = tmp_path / "photos"
    photos.mkdir()
    Image.open(hopper).save(photos / "0.jpg")
    data = (photos / "0.jpg").read_bytes()
    for number in range(1, PHOTOS):
        (photos / f"{number}.jpg").write_bytes(data + bytes(number))
    command = [sys.executable, "-m", "asc_index", "serve", photos, f"--index={tmp_path / 'index'}"]
    options = ["--port=0", "--workers=1", "--preset=lop", "--json"]
    with subprocess.Popen(
        command + options, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            printed = json.loads(process.stdout.readline())
            with httpx.Client(trust_env=False, timeout=120) as client:
                assert "<title>asc-index" in client.get(printed["url"]).text
                status = f"http://127.0.0.1:{printed['port']}/api/status"
                while not (now := client.get(status).json())["jobs"]["build"]["done"]:
                    assert now["indexing"], now
                    time.sleep(0.1)
            workers = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(signal.SIGINT)
            _, messages = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 0
    assert "stopped" in messages and "Traceback" not in messages
    assert workers and not any(worker.is_running() for worker in workers)
    with Index.open(tmp_path / "index") as index:
        assert 0 < index.status().photos < PHOTOS
        assert index.check() == []


def test_serving_nothing_offers_a_first_run_and_creates_nothing(tmp_path):
    with serving(tmp_path / "index") as server:
        assert Client(server).get("activity")["faces"] is None
    assert list(tmp_path.iterdir()) == []

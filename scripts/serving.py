"""What the scripts about the page share: a server, its client, a browser and sample faces."""

import http.client
import json
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

from PIL import Image

from asc_index import samples

# Neither browser may call home.
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.connectivity-service.enabled": False,
}
_QUIET = {
    "chromium": {"args": _FLAGS},
    "firefox": {"channel": "moz-firefox", "firefox_user_prefs": _PREFERENCES},
}


def grace_hopper():
    return Image.open(samples.hopper()).convert("RGB")


def eileen_collins():
    return Image.open(samples.astronaut()).convert("RGB")


@contextmanager
def serving(index, *arguments):
    """Run `asc-index serve`, and yield its url, port and token."""
    command = [sys.executable, "-m", "asc_index", "serve", "--port=0", "--json", f"--index={index}"]
    with subprocess.Popen([*command, *arguments], stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())
        finally:
            process.terminate()


class Client:
    """One kept-alive connection."""

    def __init__(self, server):
        self._connection = http.client.HTTPConnection("127.0.0.1", server["port"], timeout=120)
        self._headers = {"Authorization": f"Bearer {server['token']}"}

    def ask(self, path, method="GET", body=None):
        headers = self._headers
        if isinstance(body, dict):
            body, headers = json.dumps(body), headers | {"Content-Type": "application/json"}
        self._connection.request(method, f"/api/{path}", body, headers)
        response = self._connection.getresponse()
        data = response.read()
        if response.status >= 400:
            raise RuntimeError(f"{response.status} for {path}: {data[:200]}")
        return data

    def get(self, path):
        return json.loads(self.ask(path))

    def finish(self, path):
        """Start a job, and wait for its end."""
        job = json.loads(self.ask(path, "POST"))
        while job["state"] == "running":
            time.sleep(0.05)
            job = self.get(f"jobs/{job['kind']}")
        if job["state"] != "done":
            raise RuntimeError(f"{path}: {job}")


@contextmanager
def launched(name="chromium", if_missing=sys.exit):
    """The machine's own Chromium or Firefox, headless."""
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, (name, f"{name}-browser", f"{name}-esr"))), None)
    if program is None:
        if_missing(f"this needs {name} on the PATH")
    with sync_playwright() as playwright:
        browser = getattr(playwright, name).launch(executable_path=program, **_QUIET[name])
        yield browser
        browser.close()

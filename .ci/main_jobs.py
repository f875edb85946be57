"""Build, search in words and serve with an installed command, on real photos.

python .ci/main_jobs.py PATH/TO/asc-index NEW_FOLDER
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from asc_index import samples

command, folder = sys.argv[1], Path(sys.argv[2])
(folder / "photos").mkdir(parents=True)
shutil.copy(samples.astronaut(), folder / "photos" / "collins.png")
shutil.copy(samples.hopper(), folder / "photos" / "hopper.jpg")


def run(*words):
    return json.loads(subprocess.check_output([command, *words, "--json"], cwd=folder))


def first_of(answer):
    return Path(answer["hits"][0]["path"]).name


built = run("build", "photos", "--words", "--workers", "1")
assert (built["added"], built["described"], built["failed"]) == (2, 2, []), built
assert first_of(run("search", "photos/hopper.jpg")) == "hopper.jpg"
assert first_of(run("search", "--text", "an astronaut")) == "collins.png"
assert first_of(run("search", "--text", "a navy officer's cap")) == "hopper.jpg"
assert run("check")["ok"]

serve = [command, "serve", "--port", "0", "--json"]
with subprocess.Popen(serve, cwd=folder, stdout=subprocess.PIPE) as server:
    try:
        details = json.loads(server.stdout.readline())

        def fetch(path):
            address = f"http://127.0.0.1:{details['port']}{path}"
            request = Request(address, headers={"Authorization": f"Bearer {details['token']}"})
            return build_opener(ProxyHandler({})).open(request, timeout=300).read()

        assert b"main.js" in fetch("/")
        answer = json.loads(fetch("/api/search?text=an+astronaut"))
        assert first_of(answer) == "collins.png"
        assert fetch(f"/api/faces/{answer['hits'][0]['face']}/crop").startswith(b"\xff\xd8")
    finally:
        server.terminate()
print("The main jobs work from a plain install.")

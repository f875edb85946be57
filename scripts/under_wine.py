"""Run the main commands with Windows's Python and wheels, under Wine.

    python scripts/under_wine.py WORK [--models DIR]

It needs `wine` and `micromamba`. WORK keeps the Windows environment for the next run.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PATIENCE_S = 900

# A reader stays open while another process makes the file grow, and opening adds nothing to it.
GROWTH = """
import subprocess, sys
from asc_index import Index

Index.create_for_vectors("vectors.asc", 512).close()
add = "import asc_index, numpy; index = asc_index.Index.open('vectors.asc'); "
add += "[index.add_vectors(numpy.random.normal(size=(6000, 512))) for _ in range(3)]"
with Index.open("vectors.asc") as reader:
    subprocess.run([sys.executable, "-c", add], check=True, stdin=subprocess.DEVNULL)
    assert len(reader) == 18000 and reader.get_vectors([17999]).shape == (1, 512)
    size = reader.disk_size()
for _ in range(3):
    with Index.open("vectors.asc") as index:
        assert index.disk_size() == size < 100e6 and index.check() == [], size
"""


def install(home):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = [each.partition(";")[0] for each in project["dependencies"]]
    wanted += ["colorama", "pydantic==2.7.0"]  # later ones need a DLL that Wine 8 lacks
    conda = "create -q -y --platform win-64 -c conda-forge python=3.11 -p"
    pip = "-m pip install -q --no-compile --only-binary :all: --platform win_amd64"
    if not (home / "python.exe").exists():
        subprocess.run(["micromamba", *conda.split(), home], check=True)
    if not (home / "wheels").exists():
        target = ["--python-version", "3.11", "--target", home / "wheels"]
        subprocess.run([sys.executable, *pip.split(), *target, *wanted], check=True)


def main():
    from asc_index import samples

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=lambda text: Path(text).resolve())
    parser.add_argument("--models", type=lambda text: Path(text).resolve())
    options = parser.parse_args()
    home, scratch = options.work / "windows", options.work / "scratch"
    install(home)
    shutil.rmtree(scratch, ignore_errors=True)
    (scratch / "photos").mkdir(parents=True)
    shutil.copy(samples.hopper(), scratch / "photos" / "hopper.jpg")
    shutil.copy(samples.astronaut(), scratch / "photos" / "collins é.png")
    environment = os.environ | {
        "WINEPREFIX": str(options.work / "prefix"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "ucrtbase=n,b",  # Wine's own lacks functions that numpy calls
        "WINEPATH": f"Z:{home};Z:{home}/Library/bin",
        "PYTHONPATH": f"Z:{ROOT};Z:{home}/wheels",
        "NUMBA_CACHE_DIR": f"Z:{home}/kernels",
        "ASC_INDEX_MODELS": f"Z:{options.models}" if options.models else "",
    }

    def run(*command):
        how = {"cwd": scratch, "env": environment, "input": b"", "timeout": PATIENCE_S}
        done = subprocess.run(["wine", *command], capture_output=True, check=False, **how)
        if done.returncode:
            sys.exit(f"{command[1:]} failed:\n{done.stderr.decode(errors='replace')}")
        return done.stdout

    def command(*words):
        result = json.loads(run(home / "python.exe", "-m", "asc_index", *words, "--json"))
        print("passed:", *words, flush=True)
        return result

    run("winecfg", "-v", "win10")
    run(home / "python.exe", "-c", GROWTH)
    print("passed: a file that grows beside a reader", flush=True)
    assert command("build", "photos", "--workers", "1")["faces"] == 2
    hit = command("search", "photos/hopper.jpg")["hits"][0]
    assert hit["path"].endswith("hopper.jpg")
    command("people", "name", "--face", str(hit["face"]), "Grace Hopper")
    edited = scratch / "photos" / "collins é.png"
    before, content = edited.stat(), edited.read_bytes()
    edited.write_bytes(content[:-1] + b"\0")  # the last checksum, which no reader needs
    os.utime(edited, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert command("build", "--workers", "1")["updated"] == 1
    command("backup", "copy.asc")
    with open(next(scratch.glob("faces.asc/*/data.mdb")), "r+b") as file:
        file.write(bytes(4096))
    assert command("repair")["lost"] == []
    assert command("forget", "--person", "Grace Hopper")["faces"] == [hit["face"]]
    command("compact")
    assert command("check")["ok"] and command("status")["faces"] == 1


if __name__ == "__main__":
    main()

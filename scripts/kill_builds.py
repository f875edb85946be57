"""Kill builds at random moments, and verify that nothing that was committed is ever lost.

    python scripts/kill_builds.py --kills 200 --photos PHOTOS

Most victims index synthetic faces, commit many times a second, and forget and compact on the
way, so that the kills land in every kind of write. With --photos, a tenth are the real command.
"""

import argparse
import pickle
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from synthetic_photos import SyntheticRunner, file_path, write_files

from asc_index import Index, samples
from asc_index.collection.indexing import intake

_FORGOTTEN_FILE = 3


def synthetic_job(folder, top):
    """A build in stages, between which the index is rewritten. Rerunning it finishes it."""
    intake.COMMIT_FILES = 20
    runner = SyntheticRunner(pickle.loads(Path(top, "template").read_bytes()))
    photos = Path(top, "photos")
    with Index.open(folder) as index:
        print("started", flush=True)
        index.add(photos / "0000", runner=runner)
        if index.file_status(file_path(photos, _FORGOTTEN_FILE)).state != "forgotten":
            index.forget(photo=file_path(photos, _FORGOTTEN_FILE))
        index.add(photos, runner=runner)
        index.compact()


def contents(folder):
    """Each face with its place, and with its vector to the precision that the engine keeps."""
    with Index.open(folder) as index:
        hits = index.search(prefer={"smiling": 1}, top=10**9, each_face=True)
        vectors = index.get_vectors([hit.face for hit in hits])
    pairs = zip(hits, vectors, strict=True)
    return {hit.face: (hit.paths, hit.box, hit.attributes, row.tobytes()) for hit, row in pairs}


def run_and_kill(command, folder, seconds):
    """Returns what was committed just before the kill, or None if the job ended first."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as victim:
        if "--victim" in command:
            victim.stdout.readline()
        try:
            assert victim.wait(seconds) == 0, "the build failed"
            return None
        except subprocess.TimeoutExpired:
            with Index.open(folder) as index, index.engine.read() as reader:
                committed = set(reader.ids().tolist())
            workers = psutil.Process(victim.pid).children(recursive=True)
            victim.kill()
    deadline = time.monotonic() + 10
    while any(map(_is_alive, workers)):
        assert time.monotonic() < deadline, "a worker outlived its build"
        time.sleep(0.05)
    return committed


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def kill_repeatedly(command_for, top, kills, seed):
    """Returns how many broken builds were finished, each with the result of an unbroken one."""
    chance = random.Random(seed)
    unbroken, folder = Path(top, "unbroken.asc"), Path(top, "broken.asc")
    Index.create(unbroken, "lop").close()
    started = time.monotonic()
    subprocess.run(command_for(unbroken), check=True, capture_output=True)
    duration = time.monotonic() - started
    expected = contents(unbroken)

    finished = 0
    while kills:
        Index.create(folder, "lop").close()
        while kills:
            committed = run_and_kill(command_for(folder), folder, chance.uniform(0, duration / 2))
            if committed is None:
                break
            kills -= 1
            with Index.open(folder) as index, index.engine.read() as reader:
                assert index.check() == []
                assert committed & expected.keys() <= set(reader.ids().tolist()), "faces were lost"
        subprocess.run(command_for(folder), check=True, capture_output=True)
        assert contents(folder) == expected, "the result differs from an unbroken build's"
        finished += 1
        shutil.rmtree(folder)
    shutil.rmtree(unbroken)
    return finished


def kill_synthetic_builds(top, kills, files, seed=0):
    write_files(Path(top, "photos"), files)
    with Index.create(Path(top, "template.asc"), "lop") as index:
        template = index.pipeline.describe_photo(samples.hopper())
    Path(top, "template").write_bytes(pickle.dumps(template))
    command = [sys.executable, __file__, "--victim"]
    return kill_repeatedly(lambda folder: [*command, folder, top], top, kills, seed)


def kill_real_builds(top, kills, photos, seed=0):
    command = [sys.executable, "-m", "asc_index", "build", photos, "--index"]
    return kill_repeatedly(lambda folder: [*command, folder], top, kills, seed)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--photos", help="a folder of a few hundred photos")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--victim", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.victim:
        return synthetic_job(*options.victim)
    real = options.kills // 10 if options.photos else 0
    with tempfile.TemporaryDirectory() as top:
        builds = kill_synthetic_builds(top, options.kills - real, 1500, options.seed)
        if real:
            builds += kill_real_builds(top, real, options.photos, options.seed)
    print(f"{options.kills} kills ({real} of the real command) in {builds} builds: nothing lost")


if __name__ == "__main__":
    main()

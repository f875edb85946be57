"""The figures of docs/benchmarks/videos.md.

    python scripts/benchmark_videos.py DATA WORK finding [--part tune] [--sheet hits.png]
    python scripts/benchmark_videos.py DATA WORK speed | formats | length

DATA is the folder of research data, with `videos`, `wider`, `lfw` and `models`. The films are made
once, and kept in WORK. Times are CPU seconds of a whole command, its child processes included.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

import psutil
from synthetic_films import is_in_view, repeat_film, storyboard, write_films

SIZES = {"tune": (1280, 720), "test": (1920, 1080)}
PEER_WIDTH, PEER_RATE, PEER_MATCH = 640, 2, 0.363  # the last is OpenCV's own threshold


def films(options):
    """The shots, and the films by the seconds between their key frames."""
    folder = options.work / f"{options.part}-{options.shots}-{options.seed}"
    (stills := folder / "stills").mkdir(parents=True, exist_ok=True)
    shots = storyboard(options.data, stills, options.part, options.shots, options.seed)
    steps = (1, 10) if options.part == "test" else (1,)
    paths = {step: folder / f"keys-{step}.mp4" for step in steps}
    if not (folder / "done").exists():
        preset = "veryfast" if options.part == "test" else "ultrafast"
        write_films(shots, paths, SIZES[options.part], preset)
        (folder / "done").touch()
    return shots, paths


def measured(*command):
    """A command's CPU seconds, and the most megabytes that its processes held together."""
    before, peak = sum(os.times()[2:4]), 0
    process = psutil.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(True)]))
        time.sleep(0.1)
    if process.returncode:
        sys.exit(f"{command} failed")
    return sum(os.times()[2:4]) - before, peak / 2**20


def build(options, source):
    shutil.rmtree(index := options.work / "films.asc", ignore_errors=True)
    flags = "--preset", "sface", "--models", options.data / "models", "--workers", 1
    return index, *measured("-m", "asc_index", "build", source, "--index", index, *flags)


def peer(options):
    """OpenCV reads the film, and describes the faces of two frames a second, 640 pixels wide."""
    import cv2
    from opencv_peer import load_models

    detector, recognizer = load_models(options.data / "models")
    film = cv2.VideoCapture(str(options.film), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    rate, number, rows = film.get(cv2.CAP_PROP_FPS), -1, []
    while film.grab():
        if (number := number + 1) * PEER_RATE % rate >= PEER_RATE:
            continue
        frame = film.retrieve()[1]
        scale = PEER_WIDTH / frame.shape[1]
        small = cv2.resize(frame, None, fx=scale, fy=scale)
        detector.setInputSize(small.shape[1::-1])
        for face in () if (faces := detector.detect(small)[1]) is None else faces / scale:
            vector = recognizer.feature(recognizer.alignCrop(frame, face))[0]
            rows.append([number / rate, *face[:4].tolist(), *vector.tolist()])
    options.film.with_suffix(".json").write_text(json.dumps(rows))


def appearances(shots):
    """Each role with its shot's kind, start and end."""
    ends = accumulate(shot.seconds for shot in shots)
    return [
        (role, shot.kind, end - shot.seconds, end)
        for shot, end in zip(shots, ends, strict=True)
        for role in shot.roles
    ]


def shows(appearance, at, box, size):
    """Whether a box at a time is on the person of an appearance."""
    role, _, start, end = appearance
    if not start - 0.02 <= at < end - 0.02:
        return False
    x, y, width, height = role.box((at - start) / (end - start))
    across, down = ((box[axis] + box[axis + 2] / 2) / size[axis] for axis in (0, 1))
    return x <= across <= x + width and y <= down <= y + height


def is_query(index, role):
    """Whether the person's face is found in the still. If not, a search would take a neighbour."""
    from asc_index import NoFaceError

    with suppress(NoFaceError):
        box = index.pipeline.find_query_face(role.still, role.at)[0].box
        x, y = role.at or box.centre
        return box.left <= x <= box.right and box.top <= y <= box.bottom
    return False


def finding(options):
    from asc_index import Index
    from asc_index.collection.search.export import save_sheet

    shots, paths = films(options)
    truth, size = appearances(shots), SIZES[options.part]
    by_person = defaultdict(list)
    for each in truth:
        by_person[each[0].person].append(each)
    for step, film in paths.items():
        counts, errors = defaultdict(Counter), []
        with Index.open(build(options, film)[0], models=options.data / "models") as index:
            faces, wrong = {face.face: face for face in index.faces()}, 0
            for person, own in by_person.items():
                if not (due := [each for each in own if is_in_view(each[0])]):
                    continue
                listed, role = [], own[0][0]
                if has_face := is_query(index, role):
                    hits = index.search(role.still, at=role.at, top="all")
                    listed = [faces[each.face] for hit in hits for each in hit.appearances]
                for face in listed:
                    if not any(shows(each, face.time, face.box, size) for each in own):
                        wrong += 1
                        print(f"  another person's: {person} at {face.time}")
                for each in due:
                    _, kind, start, end = each
                    stored = [f for f in faces.values() if shows(each, f.time, f.box, size)]
                    off = [
                        max(abs(f.start - start), abs(f.end - end)) for f in stored if f in listed
                    ]
                    is_found = min(off, default=2) <= 1
                    errors += [min(off)] if is_found else []
                    for key in (kind, "all"):
                        counts[key].update(
                            due=1, no_still=not has_face, found=is_found, stored=len(stored)
                        )
                    if not is_found or len(stored) > 1:
                        spans = [(f.start, f.end, f in listed) for f in stored]
                        print(f"  {person}, {start:.1f} to {end:.1f}: stored and listed {spans}")
            if options.sheet:
                hits = index.search(media="video", each_face=True, top="all")
                hits.sort(key=lambda hit: hit.start)
                save_sheet(options.sheet, hits, [index.crop])
        print(f"A key frame every {step} s. Another person's: {wrong}. Faces: {len(faces)}.")
        print(f"  The worst time of those found is off by {max(errors):.2f} s.")
        for kind, count in sorted(counts.items()):
            per = count["stored"] / count["due"]
            print(f"  {kind}: found {count['found']} of {count['due']}; {per:.2f} faces for each")
            print(f"    Of those missed, {count['no_still']} have no face found in their still.")


def peer_found(options, shots, film):
    """The appearances in which OpenCV matches any one frame with the still, whatever the times."""
    import numpy as np
    from opencv_peer import describe

    rows = np.array(json.loads(film.with_suffix(".json").read_text()))
    vectors = rows[:, 5:] / np.linalg.norm(rows[:, 5:], axis=1, keepdims=True)
    due, found = [each for each in appearances(shots) if is_in_view(each[0])], 0
    for each in due:
        faces = np.array(describe(options.data / "models", each[0].still, "")).reshape(-1, 132)
        if len(faces):
            at, centres = each[0].at, faces[:, :2] + faces[:, 2:4] / 2
            best = np.hypot(*(centres - at).T).argmin() if at else faces[:, 3].argmax()
            query = faces[best, 4:] / np.linalg.norm(faces[best, 4:])
            alike = rows[vectors @ query >= PEER_MATCH]
            found += any(shows(each, row[0], row[1:5], SIZES[options.part]) for row in alike)
    return found, len(due)


def speed(options):
    shots, paths = films(options)
    print(f"The films last {sum(shot.seconds for shot in shots):.0f} s.")
    for step, film in paths.items():
        ours = build(options, film)[1]
        theirs = measured(__file__, options.data, options.work, "peer", "--film", film)[0]
        print(f"A key frame every {step} s: ours {ours:.1f} s, OpenCV {theirs:.1f} s,", end=" ")
        print(
            f"{theirs / ours:.2f} times. OpenCV finds",
            "{} of {}".format(*peer_found(options, shots, film)),
        )


def formats(options):
    from asc_index import Index

    folder = options.data / "videos/formats"
    with Index.open(build(options, folder)[0]) as index:
        for path in sorted(folder.iterdir()):
            file = index.file_status(path)
            print(
                path.name,
                file.state,
                file.sizes,
                file.duration,
                file.taken,
                file.location,
                sep=" | ",
            )
            print(f"  {file.reason}")


def length(options):
    shots, paths = films(options)
    if not (large := options.work / "4k.mp4").exists():
        write_films(shots[:2], {1: large}, (3840, 2160))
    for source, minutes in ((large, 1), (paths[1], 6), (paths[1], 60)):
        repeat_film(source, film := options.work / "long.mp4", 60 * minutes)
        _, seconds, megabytes = build(options, film)
        print(
            f"{minutes} minutes of {source.name}: {seconds:.1f} s, {megabytes:.0f} MB", flush=True
        )
        film.unlink()


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (finding, speed, formats, length, peer, films)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--part", choices=SIZES, default="test")
    parser.add_argument("--shots", type=int, default=24, help="of each of the three kinds")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sheet", type=Path, help="draw every stored face there")
    parser.add_argument("--film", type=Path, help="for the peer")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    jobs[options.job](options)

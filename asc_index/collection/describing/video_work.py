"""Describe one video: its tracks, and where the faces of its earlier versions are now."""

import math
from collections.abc import Sequence
from dataclasses import replace

from asc_index.collection.describing.described import Described, OnStep, Version
from asc_index.collection.tracing.face_pairs import EarlierFace, pair_by_likeness
from asc_index.collection.tracing.fingerprints import tombstone_of
from asc_index.geometry import SAME_SPOT, Locator
from asc_index.imaging.video import Video
from asc_index.pipeline import Pipeline
from asc_index.pipeline.records import FaceRecord, PhotoRecord


def describe_video(
    pipeline: Pipeline, video: Video, photo: bytes, versions: Sequence[Version], on_step: OnStep
) -> Described:
    """`photo` is its digest. A file with only sound has no size and no faces."""
    described = _tracked(pipeline, video, on_step)
    for version in versions:
        if version.photo != photo:
            described.places |= _by_looks(version, described.record.faces)
            continue
        for face in sorted(version.faces, key=lambda each: not each.must_survive):
            on_step(1)
            _find_again(pipeline, video, face, described)
    return described


def _tracked(pipeline: Pipeline, video: Video, on_step: OnStep) -> Described:
    from asc_index.pipeline.tracking import Tracker  # loads OpenCV

    described, tracker = Described(PhotoRecord((), ())), Tracker(pipeline)
    length, nearest, sizes = video.header.duration, math.inf, list[tuple[int, int]]()
    for frame in video.samples():
        tracker.add(frame)
        # The frame in the middle stands for the whole. The first may be black.
        distance = abs(frame.time - length / 2)
        if not sizes or distance < min(nearest, 1):
            described.look_at(frame.page)
            nearest, sizes = distance, [frame.page.size]
        on_step(min(frame.time / length, 1) if length else 0)
    record = PhotoRecord(tuple(sizes), tuple(tracker.finish(video.end)))
    # It keeps no overview, since its scene is described from several frames.
    return replace(described, record=record, overview=b"", duration=round(max(video.end, 0.001), 3))


def _by_looks(version: Version, faces: Sequence[FaceRecord]) -> dict[int, Locator]:
    """After a trim or a change of tags the times may differ, but the best frames are the same."""
    kept = [face for face in version.faces if face.must_survive and face.crop]
    found = [EarlierFace(0, face.locator, False, face.crop, False) for face in faces]
    pairs = pair_by_likeness([tombstone_of(face.locator, face.crop) for face in kept], found)
    return {kept[old].face: faces[new].locator for new, old in pairs.items()}


def _find_again(pipeline: Pipeline, video: Video, face: EarlierFace, described: Described) -> None:
    """In the same file: the track that passes through the face's box, or else that box."""
    _, box, span = place = face.locator
    best = max(described.record.faces, key=lambda each: each.overlap(place), default=None)
    if best and best.overlap(place) >= SAME_SPOT and best.locator not in described.places.values():
        described.places[face.face] = best.locator
    elif face.must_survive and span:
        described.places[face.face] = place
        found = pipeline.finder.at_box(video.frame_at(span.time).page, box)
        described.undetected[face.face] = pipeline.describe_face(found).during(span)

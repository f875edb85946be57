"""Films whose every appearance is known, cut from the signers' clips and from photos."""

import csv
import random
from collections import defaultdict
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import av
import cv2
import numpy as np
from PIL import Image

RATE = 25
SMALLEST_FACE = 48 / 1080  # the least height, as a share of the frame's, that must be found


class Role(NamedTuple):
    """One person in one shot. `box` takes the share of the shot that has passed."""

    person: str
    still: str  # the query picture
    at: tuple[float, float] | None  # the face in it
    box: Callable[[float], tuple[float, float, float, float]]  # in shares of the frame


class Shot(NamedTuple):
    kind: str
    seconds: float
    draw: Callable  # (frame's number, share of the shot, size) -> RGB
    roles: list[Role]


def frames_of(clip):
    with av.open(str(clip)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def signer_shot(cast, seconds):
    """Side by side. A clip that is too short runs backwards and forwards."""
    loaded = {}

    def draw(number, share, size):
        parts, width = [], size[0] // len(cast)
        for _, clip, _ in cast:
            frames = loaded[clip] = loaded.get(clip) or frames_of(clip)
            frame = (frames + frames[::-1])[number % (2 * len(frames))]
            margin = max((frame.shape[1] - len(frame) * width // size[1]) // 2, 0)
            parts.append(cv2.resize(frame[:, margin : frame.shape[1] - margin], (width, size[1])))
        if share == 1:
            loaded.clear()
        return np.hstack(parts)

    roles = [
        Role(person, still, None, lambda _, n=n: (n / len(cast), 0, 1 / len(cast), 1))
        for n, (person, _, still) in enumerate(cast)
    ]
    return Shot("alone" if len(cast) == 1 else "side by side", seconds, draw, roles)


def photo_shot(photo, faces, seconds, rng):
    """A crop that pans and zooms around the largest face. `faces` are (person, still, at, box)."""
    pixels = np.asarray(Image.open(photo).convert("RGB"))
    height, width = pixels.shape[:2]
    x, y, w, h = max((face[3] for face in faces), key=lambda box: box[3])

    def crop():
        side = min(width, height * 16 / 9) * rng.uniform(0.75, 0.98)
        left = x + w / 2 - side * rng.uniform(0.35, 0.65)
        top = y + h / 2 - side * 9 / 16 * rng.uniform(0.4, 0.5)
        return np.clip([left, top, side], 0, [width - side, height - side * 9 / 16, side])

    first, last = crop(), crop()

    def box_at(box, share):
        left, top, side = first + share * (last - first)
        return tuple(np.subtract(box, (left, top, 0, 0)) / ([side, side * 9 / 16] * 2))

    def draw(number, share, size):
        left, top, side = first + share * (last - first)
        matrix = size[0] / side * np.array([[1, 0, -left], [0, 1, -top]])
        return cv2.warpAffine(pixels, matrix, size)

    roles = [Role(*face[:3], lambda share, box=face[3]: box_at(box, share)) for face in faces]
    return Shot("photo", seconds, draw, roles)


def is_in_view(role):
    """Whether a role's face is whole in the frame, and large enough, all through its shot."""
    return all(
        min(x, y) >= 0 and max(x + w, y + h) <= 1 and h >= SMALLEST_FACE
        for x, y, w, h in map(role.box, (0, 1))
    )


def storyboard(data, stills, part, count, seed):
    """So many shots of each kind. The parts `tune` and `test` share no person."""
    rng, clips = random.Random(seed), defaultdict(list)
    for clip in sorted((data / "videos/signers").iterdir()):
        clips[clip.stem.split("-")[0]].append(clip)
    signers = sorted(clips)[part == "test" :: 2]
    for person in signers:  # of a clip that is not in the film, if the signer has several
        Image.fromarray(frames_of(clips[person][-1])[0]).save(stills / f"{person}.png")
    photos = _everyday_photos(data) if part == "test" else _collages(data, stills, count, rng)
    photos, shots, before = rng.sample(photos, count), [], []
    for photo, faces in photos:
        for size in (1, 2):
            before = rng.sample([each for each in signers if each not in before], size)
            cast = [
                (each, rng.choice(clips[each][:-1] or clips[each]), str(stills / f"{each}.png"))
                for each in before
            ]
            shots.append(signer_shot(cast, rng.randrange(2 * RATE, 5 * RATE) / RATE))
        shots.append(photo_shot(photo, faces, rng.randrange(2 * RATE, 5 * RATE) / RATE, rng))
    return shots


def _everyday_photos(data):
    """Those of WIDER with up to six faces. Each face is its own person, and the photo its still."""
    boxes = defaultdict(list)
    with open(data / "wider/boxes.csv") as file:
        for row in csv.DictReader(file):
            box = [int(row[side]) for side in ("left", "top", "width", "height")]
            boxes[data / "wider/dev" / row["path"].split("/")[-1]].append(box)
    return [
        (
            path,
            [
                (f"{path.stem} {x},{y}", str(path), (x + w / 2, y + h / 2), (x, y, w, h))
                for x, y, w, h in own
            ],
        )
        for path, own in sorted(boxes.items())
        if len(own) <= 6 and 40 <= max(box[3] for box in own) <= 300
    ]


def _collages(data, stills, count, rng):
    """Three of WIDER's training heads side by side, of any pose and age. Each is its own still."""
    heads, photos = rng.sample(sorted((data / "wider/heads").iterdir()), 3 * count), []
    for number in range(count):
        canvas, faces = Image.open(heads[number]).convert("RGB").resize((4, 3)), []
        canvas, path = (
            canvas.resize((1000, 620), Image.Resampling.BICUBIC),
            stills / f"{number}.png",
        )
        for place, head in enumerate(heads[3 * number :][:3]):
            side, (x, y) = rng.randrange(70, 200), (280 + 220 * place, rng.randrange(260, 340))
            canvas.paste(Image.open(head).resize((side, side)), (x - side // 2, y - side // 2))
            faces.append(
                (head.stem, str(path), (x, y), (x - side / 4, y - side / 4, *[side / 2] * 2))
            )
        canvas.save(path)
        photos.append((path, faces))
    return photos


def write_films(shots, paths, size, preset="veryfast"):
    """`paths` are by the seconds between key frames. Noise gives them a camera's bit rate."""
    outputs = {step: av.open(str(path), "w") for step, path in paths.items()}
    streams = {}
    for step, output in outputs.items():
        keys = f"keyint={step * RATE}:min-keyint={step * RATE}:scenecut=0"
        options = {"preset": preset, "x264-params": keys}
        streams[step] = stream = output.add_stream("libx264", RATE, options=options)
        stream.codec_context.width, stream.codec_context.height = size
        stream.codec_context.bit_rate = 5 * size[0] * size[1]
        stream.codec_context.thread_count = 1
    noise = np.random.default_rng(0).integers(0, 7, (size[1] + 64, size[0], 3), np.uint8)
    done = 0
    for shot in shots:
        count = round(shot.seconds * RATE)
        for number in range(count):
            pixels = shot.draw(number, number / (count - 1), size)
            pixels = cv2.add(pixels, noise[done * 7 % 64 :][: size[1]])
            planes = cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420)
            for step, output in outputs.items():
                frame = av.VideoFrame.from_ndarray(planes, format="yuv420p")
                frame.pts, frame.time_base = done, Fraction(1, RATE)
                output.mux(streams[step].encode(frame))
            done += 1
    for step, output in outputs.items():
        output.mux(streams[step].encode())
        output.close()


def repeat_film(source, target, seconds):
    """The same film again and again, without encoding it anew."""
    with av.open(str(target), "w") as output:
        stream, shift = None, 0
        while True:
            with av.open(str(source)) as film:
                own = film.streams.video[0]
                stream = stream or output.add_stream_from_template(own)
                for packet in (each for each in film.demux(own) if each.size):
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    if packet.is_keyframe and packet.pts * own.time_base >= seconds:
                        return
                    packet.stream = stream
                    output.mux(packet)
                shift += own.duration

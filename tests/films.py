"""Small videos, made from the two bundled portraits."""

from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import cache

import av
import numpy as np
from PIL import Image

from asc_index import samples

SIZE, RATE = (400, 240), 12


@cache
def _portrait(who):
    if who == "grace":
        return Image.open(samples.hopper()).convert("RGB").resize((200, 240))
    return (
        Image.open(samples.astronaut()).convert("RGB").crop((110, 0, 340, 276)).resize((200, 240))
    )


def scene(left=None, right=None, wall="teal"):
    """A frame with "grace" or "eileen" on either side."""
    frame = Image.new("RGB", SIZE, wall)
    for who, x in ((left, 0), (right, 200)):
        if who:
            frame.paste(_portrait(who), (x, 0))
    return np.array(frame)


def write_film(*arguments, **options):
    """On a thread of its own: as root, the AV1 encoder gives its caller real-time priority."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(_write_film, *arguments, **options).result()


def _write_film(path, shots, codec="libx264", keys=1, tags=None, prepare=None, **options):
    """`shots` are pairs of seconds and pixels; `keys` is the seconds between key frames."""
    rate, layout = options.pop("rate", RATE), options.pop("layout", "yuv420p")
    first = options.pop("first", 0)  # a negative time makes an edit list
    with av.open(str(path), "w", **options) as output:
        output.metadata.update(tags or {})
        quiet = {"libx264": {"sc_threshold": "0"}, "libx265": {"x265-params": "log-level=none"}}
        stream = output.add_stream(codec, rate, options=quiet.get(codec, {}))
        encoder = stream.codec_context
        encoder.height, encoder.width = shots[0][1].shape[:2]
        encoder.pix_fmt, encoder.gop_size, encoder.bit_rate = layout, keys * rate, 1_500_000
        if prepare:
            prepare(stream)
        frames = (pixels for seconds, pixels in shots for _ in range(round(seconds * rate)))
        for number, pixels in enumerate(frames, first * rate):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame.pts, frame.time_base = number, Fraction(1, rate)
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return path


def write_story(path, **options):
    """Grace alone until 3 s, Eileen alone until 6, nobody until 9, and both until 12."""
    shots = scene("grace"), scene(None, "eileen", "maroon"), scene(), scene("eileen", "grace")
    return write_film(path, [(3, each) for each in shots], **options)


def write_sound(path):
    with av.open(str(path), "w") as output:
        stream = output.add_stream("aac", 8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000), "f4"), "fltp", "mono")
        frame.sample_rate = 8000
        output.mux([*stream.encode(frame), *stream.encode()])
    return path

"""Videos as phones and camcorders write them, and as they break."""

import io
from datetime import datetime
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image, ImageOps

from asc_index.errors import ImageError
from asc_index.imaging import read_picture, video
from asc_index.imaging.metadata import read_metadata
from asc_index.imaging.video import open_video
from asc_index.imaging.video_access import video_frame, video_header
from asc_index.imaging.video_frame import page_of
from tests.films import scene, write_film, write_sound


def clock_shots(seconds):
    """The shade tells the time: ten levels for each half second."""
    return [(0.5, np.full((96, 128, 3), 10 * step, np.uint8)) for step in range(2 * seconds)]


def shown_time(page):
    return round(page.view().mean() / 10) / 2


def samples(path):
    with open(path, "rb") as file, open_video(file, str(path)) as film:
        return list(film.samples()), film.end


@pytest.mark.parametrize("keys", [1, 5])
@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.mov", "libx265"),
        ("a.mkv", "libsvtav1"),
        ("a.webm", "libvpx-vp9"),
        ("a.avi", "mpeg4"),
        ("b.avi", "mjpeg"),
        ("a.mts", "libx264"),
        ("a.mpg", "mpeg2video"),
        ("a.3gp", "h263"),
    ],
)
def test_a_frame_comes_each_second_with_its_true_time(tmp_path, name, codec, keys):
    layout = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    path = write_film(tmp_path / name, clock_shots(8), codec, keys, rate=24, layout=layout)
    frames, end = samples(path)
    assert end == pytest.approx(8, abs=0.1)
    steps = np.diff([0, *(frame.time for frame in frames), end])
    assert steps[0] < 0.1 and steps[1:-1].min() >= 0.69 and steps.max() < 1.5
    for time, page in frames:
        assert -0.01 <= time - shown_time(page) < 0.5
    for time in (0, 3.6, 7.7, frames[3].time):
        assert shown_time(video_frame(path, time)) == int(2 * time) / 2
    with pytest.raises(ImageError, match=r"the video ends at 8\.0 seconds"):
        video_frame(path, 20)


def test_only_key_frames_are_decoded_where_they_are_frequent(tmp_path, monkeypatch):
    decoded, decode = [], video.Video._decode
    monkeypatch.setattr(video.Video, "_decode", lambda s, p: decoded.append(p) or decode(s, p))
    assert len(samples(write_film(tmp_path / "a.mp4", clock_shots(6)))[0]) == 6
    assert [packet.is_keyframe for packet in decoded if packet] == [True] * 6


def test_an_edit_list_hides_the_start(tmp_path):
    path = write_film(tmp_path / "a.mp4", clock_shots(6), keys=5, first=-2)
    frames, end = samples(path)
    assert (frames[0].time, shown_time(frames[0].page), end) == (0, 2, 4)
    assert shown_time(video_frame(path, 1.2)) == 3


def test_a_varying_frame_rate_keeps_its_times(tmp_path):
    times = [0, 0.1, 0.2, 4, 4.1, 5.5, 9]
    with av.open(str(path := tmp_path / "a.mkv"), "w") as output:
        stream = output.add_stream("libx264", 30, options={"bf": "0"})
        stream.codec_context.width, stream.codec_context.height = 64, 48
        for time in times:
            pixels = np.full((48, 64, 3), round(20 * time), np.uint8)
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts, frame.time_base = round(30 * time), Fraction(1, 30)
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    assert [(time, shown_time(page)) for time, page in samples(path)[0]] == [
        (time, time) for time in (0, 4, 5.5, 9)
    ]
    assert shown_time(video_frame(path, 8)) == 5.5


def test_recordings_that_were_joined_are_read_to_the_end(tmp_path):
    shots = clock_shots(8)
    parts = [write_film(tmp_path / f"{n}.mts", shots[8 * n :][:8]).read_bytes() for n in (0, 1)]
    (path := tmp_path / "joined.mts").write_bytes(b"".join(parts))
    assert [(round(time), shown_time(page)) for time, page in samples(path)[0]] == [
        (second, second) for second in range(8)
    ]
    assert [shown_time(video_frame(path, time)) for time in (2.2, 6.2)] == [2, 6]


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_flag_turns_and_mirrors(tmp_path, degrees, is_mirrored):
    upright = Image.fromarray(scene("grace"))
    stored = (ImageOps.mirror(upright) if is_mirrored else upright).rotate(-degrees, expand=True)
    path = write_film(
        tmp_path / "a.mp4",
        [(0.25, np.asarray(stored))],
        prepare=lambda stream: stream.set_display_rotation(degrees, hflip=is_mirrored),
    )
    assert np.abs(samples(path)[0][0].page.view() - np.asarray(upright, int)).mean() < 5


def test_wide_pixels_are_made_square(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    whole = scene("grace", "eileen")
    narrow = np.asarray(Image.fromarray(whole).resize((200, 240)))
    page = video_frame(write_film(tmp_path / "a.mp4", [(0.25, narrow)], prepare=widen), 0)
    assert page.size == (400, 240) and np.abs(page.view() - whole.astype(int)).mean() < 8


def test_an_interlaced_frame_has_no_comb(tmp_path):
    def interlace(stream):
        stream.codec_context.options = {"x264-params": "tff=1"}

    combed = np.zeros((96, 128, 3), np.uint8)
    combed[::2] = 200
    page = video_frame(write_film(tmp_path / "a.mts", [(0.5, combed)], prepare=interlace), 0)
    assert page.size == (128, 96) and page.view().min() > 180


@pytest.mark.parametrize(("curve", "white", "grey"), [(18, 0.75, 0.38), (16, 0.58, 0.38)])
def test_hdr_is_toned(curve, white, grey):
    """ITU-R BT.2408 gives the codes of paper and of an 18% grey card, which is 118 in sRGB."""
    codes = np.rint(255 * np.array([0, grey, white, 1])).astype(np.uint8)
    frame = av.VideoFrame.from_ndarray(np.tile(codes[None, :, None], (2, 1, 3)), format="rgb24")
    frame.color_trc = curve
    black, card, paper, peak = page_of(frame, (4, 2), "a").view()[0, :, 1]
    assert black == 0 and 95 < card < 125 and 235 < paper < peak == 255


def test_a_cut_or_damaged_file_gives_what_can_be_read(tmp_path):
    shots = [(1, np.roll(scene("grace"), 20 * step, axis=1)) for step in range(8)]
    options = {"options": {"movflags": "faststart"}}
    data = write_film(tmp_path / "a.mp4", shots, **options).read_bytes()
    (path := tmp_path / "b.mp4").write_bytes(data[: len(data) // 2])
    assert 2 <= len(samples(path)[0]) <= 5
    middle = len(data) // 2
    path.write_bytes(data[:middle] + bytes(20_000) + data[middle + 20_000 :])
    assert samples(path)[0][-1].time >= 6.9
    path.write_bytes(write_film(tmp_path / "a.mp4", shots).read_bytes()[:-2000])  # with its index
    with pytest.raises(ImageError, match=r"b\.mp4: .*damaged"):
        samples(path)


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile 'real.ts'\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nreal.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_is_not_followed(tmp_path, monkeypatch, text):
    write_film(tmp_path / "real.ts", clock_shots(1))
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "list.m3u8" if "EXT" in text else tmp_path / "list.mp4").write_text(text)
    with av.open(path.name) as followed:  # as FFmpeg would, left to itself
        assert list(followed.decode(video=0))
    with pytest.raises(ImageError, match="not a video in a format"):
        samples(path)


def test_limits_are_named(tmp_path, monkeypatch):
    path = write_film(tmp_path / "a.mp4", clock_shots(4))
    with monkeypatch.context() as patch, pytest.raises(ImageError, match="longer than the limit"):
        patch.setattr(video, "LONGEST_HOURS", 2 / 3600)
        samples(path)
    monkeypatch.setattr(video, "MAX_FRAME_PIXELS", 64 * 64)
    with pytest.raises(ImageError, match="over the limit of 8K"):
        samples(path)


def test_the_asking_process_opens_no_video(tmp_path, monkeypatch):
    path, sound = write_film(tmp_path / "a.mp4", clock_shots(2)), write_sound(tmp_path / "b.mp4")
    monkeypatch.delattr(av, "open")
    assert video_header(str(path))[:2] == ((128, 96), 2) and video_header(str(sound)).size is None
    assert shown_time(video_frame(io.BytesIO(path.read_bytes()), 1.1)) == 1
    with pytest.raises(ImageError, match="it is a video"):
        read_picture(path)


@pytest.mark.parametrize(
    ("name", "tags", "taken"),
    [
        ("a.mp4", {}, "2023-07-01T22:30"),
        ("a.mp4", {"location": "+35.6800+139.7600/"}, "2023-07-02T07:30"),
        ("VID_20230702_003000.mp4", {}, "2023-07-02T00:30"),
        (
            "a.mov",
            {"com.apple.quicktime.creationdate": "2020-01-01T10:00:00-0500"},
            "2020-01-01T10",
        ),
    ],
)
def test_quicktime_s_own_time_is_utc(tmp_path, name, tags, taken):
    tags = tags | {"creation_time": "2023-07-01T22:30:00Z"}
    options = {"movflags": "use_metadata_tags"} if name.endswith("mov") else {}
    path = str(write_film(tmp_path / name, clock_shots(1), tags=tags, options=options))
    assert read_metadata(path, (), video_header(path).tags).taken == datetime.fromisoformat(taken)


def test_phones_files(shared_data):
    for path in (shared_data / "videos/formats").iterdir():
        assert bool(samples(path)[0]) == ("audio_only" not in path.name)

"""Read a video through PyAV. Only a child process may: others ask `video_access`."""

import errno
import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, NoReturn

from asc_index.errors import ImageError
from asc_index.imaging.extras import import_extra
from asc_index.imaging.page import Page, blaming

if TYPE_CHECKING:
    from av import Packet, VideoFrame
    from av.container import InputContainer

LONGEST_HOURS = 12
MAX_FRAME_PIXELS = 8192 * 4608
BYTES_PER_PIXEL = 60  # the decoder's reference frames, and our copies of one frame

# Seconds between two samples. A key frame decodes alone, so one that comes early is taken and one
# that comes late is waited for.
_SHORTEST_STEP, _STEP, _LONGEST_STEP = 0.7, 0.9, 1.3
_FAST_RATE = 12  # frames a second, from which those that no other depends on can be skipped
_CLOCK_JUMP = 10  # seconds
_SEEK_MARGINS = (0, 2, 15)  # seconds; a streamed file has no index, and needs some

_STREAMED = ("mpegts", "mpeg")  # recordings in these can be joined end to end
_FORMATS = ("mov", "matroska", "avi", "asf", "flv", "ogg", "dv", "mxf", "mpegvideo", *_STREAMED)
# No playlist is among the formats, and no protocol has this name.
_OPTIONS = {"format_whitelist": ",".join(_FORMATS), "protocol_whitelist": "none"}


class VideoHeader(NamedTuple):
    size: tuple[int, int] | None  # before any turn; None if the file has only sound
    duration: float  # in seconds; 0 if the file does not say
    tags: dict[str, str]


class Frame(NamedTuple):
    time: float  # in seconds from the start
    page: Page


@contextmanager
def open_video(file: BinaryIO, name: str) -> Iterator["Video"]:
    """FFmpeg is given the open file, and can open nothing else. Raises `ImageError`."""
    av = import_extra("av", "reading video", "video", name)

    def refuse(*_: object) -> NoReturn:
        raise ImageError(name, "it refers to other files, which are never opened")

    file.seek(0)
    if not file.read(1):
        raise ImageError(name, "the file is empty")
    file.seek(0)
    with blaming(name):
        try:
            options = _OPTIONS | {"max_pixels": str(MAX_FRAME_PIXELS)}
            container = av.open(file, "r", options=options, io_open=refuse)
        except av.FFmpegError as error:
            reason = "it is damaged, cut short, or not a video in a format that asc-index reads"
            raise ImageError(name, reason) from error
    with container:
        with blaming(name):
            video = Video(container, name)
        yield video


class Video:
    def __init__(self, container: "InputContainer", name: str) -> None:
        from av.stream import Disposition

        self._container, self._name = container, name
        self._origin = (container.start_time or 0) / 1e6
        self._is_streamed = container.format.name in _STREAMED
        self.end = 0.0  # of what has been read so far, in seconds
        stills = Disposition.attached_pic | Disposition.timed_thumbnails
        moving = [each for each in container.streams.video if not each.disposition & stills]
        self.header = VideoHeader(None, (container.duration or 0) / 1e6, dict(container.metadata))
        if not moving:
            if not container.streams.audio:
                raise ImageError(name, "the file is damaged or cut short (it has no picture)")
            return
        known = [each for each in moving if each.codec_context]
        if not known:
            raise ImageError(name, "its picture is encrypted, or in a codec that is not read")
        self._stream = max(known, key=lambda each: each.codec_context.width)
        self._decoder = decoder = self._stream.codec_context
        decoder.thread_count = 1  # a build has a worker for each core
        if decoder.width * decoder.height > MAX_FRAME_PIXELS:
            size = f"{decoder.width} x {decoder.height}"
            raise ImageError(name, f"frames of {size} pixels are over the limit of 8K")
        if not decoder.width * decoder.height:
            raise ImageError(name, "the file is damaged, or its frames are over the limit of 8K")
        # The length that a stream of joined recordings gives means nothing.
        if self.header.duration > LONGEST_HOURS * 3600 and not self._is_streamed:
            raise self._too_long()
        aspect = float(self._stream.sample_aspect_ratio or 1)
        width = round(decoder.width * aspect) if 1 / 4 <= aspect <= 4 else decoder.width
        self.header = self.header._replace(size=(width, decoder.height))

    def samples(self) -> Iterator[Frame]:
        """A frame about every second, decoding as few as it can. Damaged parts are passed over."""
        if self.header.size is None:
            return
        if float(self._stream.average_rate or 0) >= _FAST_RATE:
            self._decoder.skip_frame = "NONREF"
        last = -math.inf
        waiting: deque[Packet] = deque()  # since the latest key frame, and not yet decoded
        for time, packet in self._packets():
            frame = None
            if packet.is_keyframe:
                waiting.clear()
                self._decoder.flush_buffers()
                if time >= last + _SHORTEST_STEP:
                    frame = self._first_from(last, self._decode(packet) + self._drain())
            waiting.append(packet)
            while frame is None and waiting and time >= last + _LONGEST_STEP:
                frame = self._first_from(last + _STEP, self._decode(waiting.popleft()))
            if frame is not None:
                last = frame.time
                yield frame
        if last == -math.inf:
            if (frame := self._first_from(last, self._drain())) is None:
                raise self._no_frame()
            yield frame

    def frame_at(self, time: float) -> Frame:
        """The frame that is on the screen at a time."""
        if self.header.size is None:
            raise ImageError(self._name, "it has only sound")
        self._decoder.skip_frame = "DEFAULT"
        for margin in (*_SEEK_MARGINS[self._is_streamed :], math.inf):
            start = max(time - margin, 0)
            with self._tolerating():
                offset = round((start + self._origin) / self._stream.time_base)
                self._container.seek(offset, stream=self._stream)
            if not start and self._is_streamed:
                with self._tolerating():
                    self._container.seek(0, unsupported_byte_offset=True)
            self._decoder.flush_buffers()
            if shown := self._shown_at(time, or_later=not start):
                return self._frame(shown)
            if not start:
                break
        if time > self.end > 0:
            raise ImageError(self._name, f"the video ends at {self.end:.1f} seconds")
        raise self._no_frame()

    def _shown_at(self, time: float, or_later: bool) -> "VideoFrame | None":
        """Decode from the last key frame before a time, among the packets that are still unread."""
        time += 0.001  # stored times are rounded
        waiting: list[Packet] = []
        for at, packet in self._packets():
            if packet.is_keyframe and at <= time:
                waiting.clear()
            if waiting or packet.is_keyframe or or_later:
                waiting.append(packet)
            if at > time + 1:  # frames are stored a little out of order
                break
        if time > self.end + 1:
            return None
        shown = None
        for each in (*waiting, None):
            for frame in self._decode(each):
                if self._time_of(frame) > time:
                    return shown or (frame if or_later else None)
                shown = frame
        return shown

    def _packets(self) -> Iterator[tuple[float, "Packet"]]:
        """In stored order, with their times, up to the end or to where the file breaks off."""
        unit, shift, latest = float(self._stream.time_base), 0, None
        time = self.end = 0.0
        with self._tolerating():
            for packet in self._container.demux(self._stream):
                if not packet.size:
                    continue
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    if self._is_streamed and latest is not None:
                        step = (stamp + shift - latest) * unit
                        if not -1 < step < _CLOCK_JUMP:  # another recording, with its own clock
                            shift = round((self.end + self._origin) / unit) - stamp
                    latest = packet.pts = stamp + shift
                    time = latest * unit - self._origin
                if time > LONGEST_HOURS * 3600:
                    raise self._too_long()
                if not packet.is_discard:  # by an edit list
                    self.end = max(self.end, time + (packet.duration or 0) * unit)
                yield time, packet

    def _decode(self, packet: "Packet | None") -> "list[VideoFrame]":
        with self._tolerating():
            return self._decoder.decode(packet)
        return []

    def _drain(self) -> "list[VideoFrame]":
        """The frames that the decoder holds back to put them in order."""
        frames = self._decode(None)
        self._decoder.flush_buffers()
        return frames

    def _first_from(self, time: float, frames: "list[VideoFrame]") -> Frame | None:
        return next((self._frame(each) for each in frames if self._time_of(each) >= time), None)

    def _time_of(self, frame: "VideoFrame") -> float:
        stamp = frame.best_effort_timestamp if frame.pts is None else frame.pts
        return max(float((stamp or 0) * self._stream.time_base) - self._origin, 0)

    def _frame(self, frame: "VideoFrame") -> Frame:
        from asc_index.imaging.video_frame import page_of  # loads OpenCV

        assert self.header.size is not None
        return Frame(round(self._time_of(frame), 3), page_of(frame, self.header.size, self._name))

    @contextmanager
    def _tolerating(self) -> Iterator[None]:
        """Go on after damage in the file, but not after a fault of the disk."""
        from av import FFmpegError

        try:
            with suppress(FFmpegError):
                yield
        except OSError as error:
            if error.errno != errno.EINVAL:  # a seek to where a damaged index points
                raise

    def _no_frame(self) -> ImageError:
        return ImageError(self._name, "the file is damaged or cut short (no frame can be decoded)")

    def _too_long(self) -> ImageError:
        return ImageError(self._name, f"it is longer than the limit of {LONGEST_HOURS} hours")

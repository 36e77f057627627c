"""Video files, through FFmpeg's libraries."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import Interpolation, VideoReformatter

from lobula.errors import InputError
from lobula.footage.clip import Clip, Frame, Pixels, Size, check_size

# Exact rounding, so that a clip gives the same pixels on every processor. HD colours reach grey by way of
# RGB, which loses two levels without the last flag.
_AREA = (
    Interpolation.AREA | Interpolation.ACCURATE_RND | Interpolation.BITEXACT | Interpolation.FULL_CHR_H_INT
)
# FFmpeg would play these as video, by drawing their text.
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}


class _Damage(Exception):
    """Why the stream ends early."""


class Video(Clip):
    def __init__(self, path: Path, size: Size | None, fps: float | None, warn: Callable[[str], None]) -> None:
        self._path = path
        with self._open() as (container, stream):
            check_size(f"{path}: the picture", (stream.width or 1, stream.height or 1))
            stream.thread_count = 1  # threads would decode many frames before giving the first
            try:
                first = next(_decode(container, stream))
            except (StopIteration, _Damage):
                raise InputError(f"{path}: no frame can be decoded; the video is cut or damaged") from None
            self._quarter_turns = round(first.rotation / 90) % 4
            self._rate = float(stream.guessed_rate or stream.average_rate or 0)
            count = _declared_frames(stream) or round((container.duration or 0) / av.time_base * self._rate)
        source_size = self._turned((first.width, first.height))
        super().__init__(
            str(path),
            size,
            fps,
            warn,
            source_size=source_size,
            source_fps=self._rate,
            frame_count=count or None,
        )

    def _turned(self, size: Size) -> Size:
        return (size[1], size[0]) if self._quarter_turns % 2 else size

    def _upright(self, picture: av.VideoFrame) -> Pixels:
        return np.array(np.rot90(picture.to_ndarray(), self._quarter_turns), np.uint8, order="C")

    @contextmanager
    def _open(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        path = self._path
        with path.open("rb") as file:
            try:
                # With no protocol allowed, a playlist cannot make FFmpeg open other files or addresses.
                container = av.open(
                    file, "r", metadata_errors="ignore", container_options={"protocol_whitelist": "none"}
                )
            except (av.FFmpegError, OSError, ValueError):
                raise InputError(f"{path}: not a video, or cut off before its index was written") from None
            with container:
                kind = container.format.name
                streams = [
                    stream
                    for stream in container.streams.video
                    if not stream.disposition & av.stream.Disposition.attached_pic
                ]
                if kind in _TEXT_FORMATS or not streams:
                    raise InputError(f"{path}: not a video; it holds no moving picture")
                if kind == "image2" or (kind.endswith("_pipe") and path.suffix.lower() != ".mjpeg"):
                    raise InputError(f"{path}: a single image, not a video; give the folder of images")
                if streams[0].codec_context is None:
                    raise InputError(f"{path}: there is no decoder for this video's codec")
                yield container, streams[0]

    def _frames(self) -> Iterator[Frame]:
        width, height = self._turned(self.size)
        scaler = VideoReformatter()
        index, time_s, concealed = 0, 0.0, False
        with self._open() as (container, stream):
            stream.thread_type = "AUTO"
            clock = _Clock(float(stream.time_base or 0), 1 / self.fps)
            # AVI stores no presentation times, and FFmpeg's guesses are out of order around B-frames.
            by_dts = container.format.name == "avi"
            try:
                for picture in _decode(container, stream):
                    time_s = clock.next(picture.dts if by_dts else picture.pts)
                    if picture.is_corrupt and not concealed:
                        concealed = True
                        self._warn(f"{self.name}: frame {index} is damaged; results near it may be wrong")
                    if picture.format.has_palette:  # or FFmpeg would take it through video's 220 levels
                        picture = picture.reformat(format="rgb24")
                    grey = scaler.reformat(picture, width, height, "gray", interpolation=_AREA, threads=1)
                    original = (
                        self._upright(picture.reformat(format="rgb24")) if self.keep_originals else None
                    )
                    yield Frame(index, time_s, self._upright(grey), original)
                    index += 1
            except (_Damage, av.FFmpegError) as damage:
                raise self._broken(index, time_s + 1 / self.fps, str(damage)) from None


class _Clock:
    """Turns a stream's timestamps into seconds that start at zero and always advance."""

    def __init__(self, tick_s: float, period_s: float) -> None:
        self._tick_s, self._period_s = tick_s, period_s
        self._rounding_s = max(min(tick_s, 0.001), tick_s / 2) + 1e-9
        self._origin_s: float | None = None
        self._last_s = -period_s

    def next(self, stamp: int | None) -> float:
        time_s = self._last_s + self._period_s
        if stamp is not None:
            if self._origin_s is None or stamp * self._tick_s - self._origin_s < self._last_s + 1e-6:
                self._origin_s = stamp * self._tick_s - time_s
            time_s = stamp * self._tick_s - self._origin_s
            # Matroska rounds to milliseconds and GIF to hundredths, which makes a steady clip's pace uneven.
            steady_s = round(time_s / self._period_s) * self._period_s
            if abs(steady_s - time_s) <= self._rounding_s and steady_s > self._last_s + 1e-6:
                time_s = steady_s
        self._last_s = time_s
        return time_s


def _decode(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    """Every whole picture, then `_Damage` if the file stops short of its end."""
    damage, reached_s, last = None, 0.0, None
    try:
        for packet in container.demux():
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is not None:
                reached_s = max(reached_s, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream is not stream or not packet.size:
                continue
            if packet.is_corrupt:
                damage = "the file is cut or damaged there"
                break
            try:
                pictures = stream.decode(packet)
            except av.InvalidDataError:
                if last:
                    raise
                continue  # a capture may begin between key frames
            last = pictures[-1] if pictures else last
            yield from pictures
        held = stream.decode(None)
    except (av.FFmpegError, OSError):
        raise _Damage("the data there cannot be decoded") from None
    period_s = 1 / float(stream.average_rate or 25)
    declared_s = _declared_length(container, stream)
    if not damage and reached_s < declared_s - max(0.1, 2.5 * period_s):
        damage = f"the file is cut; it should last {declared_s:.2f} s"
    for picture in held:
        # Pictures are stored out of order, so a cut can leave a later one without those before it.
        if (
            damage
            and last
            and ((picture.pts or 0) - (last.pts or 0)) * (stream.time_base or 0) > 1.5 * period_s
        ):
            break
        last = picture
        yield picture
    if damage:
        raise _Damage(damage)


def _declared_frames(stream: av.VideoStream) -> int:
    return stream.frames if stream.frames < 1 << 30 else 0  # which FFmpeg writes when it cannot go back


def _declared_length(container: InputContainer, stream: av.VideoStream) -> float:
    """In seconds, or 0 for a format whose length FFmpeg only estimates."""
    kind = container.format.name.split(",")[0]
    if kind == "avi":
        return float(_declared_frames(stream) * (stream.time_base or 0))
    return (container.duration or 0) / av.time_base if kind in ("mov", "matroska") else 0.0

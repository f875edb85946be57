"""Which format a file has. Its first bytes decide; its name only says whether to look."""

import os
import re

SIGNATURE_BYTES = 64

RAW_SUFFIXES = frozenset(
    {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".iiq", ".k25"}
    | {".kdc", ".mef", ".mos", ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl"}
    | {".sr2", ".srf", ".srw"}
)
_PHOTO_SUFFIXES = RAW_SUFFIXES.union(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".tif", ".tiff", ".webp", ".avif"},
    {".heic", ".heif", ".hif", ".bmp", ".gif", ".jp2", ".j2k", ".j2c", ".jpf", ".jpx", ".psd"},
    {".pgm", ".ppm", ".pbm", ".pnm", ".qoi", ".jxl", ".pdf"},
)
_ALSO_SOURCE_CODE = frozenset({".mod", ".ts"})
_VIDEO_SUFFIXES = _ALSO_SOURCE_CODE.union(
    {".3g2", ".3gp", ".asf", ".avi", ".dv", ".flv", ".insv", ".m2t", ".m2ts", ".m4v", ".mkv"},
    {".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".vob", ".webm", ".wmv"},
)
_VIDEO_SIGNATURE = re.compile(
    rb".{4}(ftyp|moov|mdat|wide)|\x1aE\xdf\xa3|RIFF.{4}AVI |(.{4})?G\x40[\0\x11]|\0\0\x01\xba"
    rb"|0&\xb2u|FLV\x01",
    re.DOTALL,
)
_PASSED_OVER = {
    "video": _VIDEO_SUFFIXES,  # without the extra
    "picture": {".afphoto", ".ai", ".bpg", ".dcm", ".dds", ".djvu", ".emf", ".eps", ".exr", ".fits"}
    | {".fpx", ".gpr", ".hdr", ".icns", ".ico", ".jxr", ".kra", ".pcd", ".pct", ".pcx", ".pict"}
    | {".psb", ".psp", ".svg", ".tga", ".wdp", ".wmf", ".x3f", ".xcf"},
}

# In order: some RAW files begin as a TIFF does, and an AVIF file lists HEIF's brands too.
_SIGNATURES = {
    name: re.compile(pattern, re.DOTALL)
    for name, pattern in {
        "JPEG": rb"\xff\xd8\xff",
        "PNG": rb"\x89PNG\r\n\x1a\n",
        "RAW": rb"II(\*\0.{4}CR\x02|R[OS]|U\0|.{4}HEAPCCDR)|MMOR|FUJIFILMCCD|\0MRM|.{4}ftypcrx ",
        "TIFF": rb"II[*+]\0|MM\0[*+]",
        "WebP": rb"RIFF.{4}WEBP",
        "AVIF": rb".{4}ftyp(avi[fs]|m[is]f1(.{4})+?avi[fs])",
        "HEIC": rb".{4}ftyp(hei[cxms]|hev[cxms]|m[is]f1)",
        "JPEG 2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  \r\n\x87\n",
        "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL \r\n\x87\n",
        "PDF": rb"%PDF-",
        "GIF": rb"GIF8[79]a",
        "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
        "PNM": rb"P[1-6f]\s+[#\d]",
        "PSD": rb"8BPS\0\x01",
        "QOI": rb"qoif.{8}[\x03\x04]",
    }.items()
}


def suffix_of(name: str | os.PathLike[str]) -> str:
    return os.path.splitext(name)[1].lower()


def is_photo_name(name: str | os.PathLike[str]) -> bool:
    """Whether a file's extension, in any letter case, is that of a format that we read."""
    return suffix_of(name) in _PHOTO_SUFFIXES or is_packed_name(name)


def is_video_name(name: str | os.PathLike[str]) -> bool:
    return suffix_of(name) in _VIDEO_SUFFIXES


def is_video(name: str | os.PathLike[str], first_bytes: bytes) -> bool:
    """Whether to read a file as a video. If only its name says so, FFmpeg finds the format."""
    is_named = is_video_name(name) and suffix_of(name) not in _ALSO_SOURCE_CODE
    return not looks_like_photo(first_bytes) and bool(
        is_named or _VIDEO_SIGNATURE.match(first_bytes)
    )


def passed_over_kind(name: str | os.PathLike[str]) -> str | None:
    """Either "video" or "picture", if the extension is that of one which may go unread."""
    return next((kind for kind, known in _PASSED_OVER.items() if suffix_of(name) in known), None)


def is_packed_name(name: str | os.PathLike[str]) -> bool:
    """Whether this is a picture compressed with bzip2, as those of FERET come."""
    return os.fspath(name).lower().endswith((".ppm.bz2", ".pgm.bz2", ".tif.bz2"))


def identify(first_bytes: bytes) -> str | None:
    """The format that a file's first `SIGNATURE_BYTES` bytes announce, if we read it."""
    start = first_bytes[:SIGNATURE_BYTES]
    return next((name for name, pattern in _SIGNATURES.items() if pattern.match(start)), None)


def looks_like_photo(first_bytes: bytes) -> bool:
    """Whether a file's first `SIGNATURE_BYTES` bytes are those of a format that we read."""
    return identify(first_bytes) is not None

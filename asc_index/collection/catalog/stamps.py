"""A file's stamp: its size and times, which tell without reading it whether it has changed."""

import os
import struct
import sys
import time

_STAMP = struct.Struct("<qddI")
NO_STAMP = bytes(_STAMP.size)
# FAT and some file servers keep times in steps of two seconds.
_CLOCK_STEP = 2.0

if sys.platform == "win32":
    import _winapi
    import ctypes
    from contextlib import suppress

    _READ_ATTRIBUTES, _SHARE_ALL = 0x80, 7  # this neither locks a file nor fetches it from a cloud
    _BASIC_INFO = 0  # FILE_BASIC_INFO: times of creation, access, writing and change; attributes
    _TICKS_A_SECOND, _SECONDS_BEFORE_1970 = 10**7, 11_644_473_600

    _ask = ctypes.WinDLL("kernel32").GetFileInformationByHandleEx
    _ask.argtypes = ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p, ctypes.c_ulong

    def _change_time(path: str | bytes, stat: os.stat_result) -> float:
        """Here `st_ctime` is the time of creation, which serves only where no other is kept."""
        info = (ctypes.c_int64 * 5)()
        with suppress(OSError):
            how = _READ_ATTRIBUTES, _SHARE_ALL, 0, _winapi.OPEN_EXISTING, 0, 0
            handle = _winapi.CreateFile(os.fsdecode(path), *how)
            _ask(handle, _BASIC_INFO, info, ctypes.sizeof(info))
            _winapi.CloseHandle(handle)
        return info[3] / _TICKS_A_SECOND - _SECONDS_BEFORE_1970 if info[3] else stat.st_ctime

else:

    def _change_time(path: str | bytes, stat: os.stat_result) -> float:
        return stat.st_ctime


def file_stamp(file: str | bytes, stat: os.stat_result, epoch: int) -> bytes:
    """What must be the same for a file to be left alone.

    The change time is there because metadata editors can put the modification time back.
    """
    return _STAMP.pack(stat.st_size, stat.st_mtime, _change_time(file, stat), epoch)


def is_unchanged(file: str | bytes, stat: os.stat_result, stamp: bytes) -> bool:
    return file_stamp(file, stat, _STAMP.unpack(stamp)[3]) == stamp


def is_settled(stamp: bytes, seconds: float = _CLOCK_STEP) -> bool:
    """A second write within one step of the clock would leave a file's stamp as it is."""
    return bool(abs(time.time() - _STAMP.unpack(stamp)[1]) > seconds)

"""When a file last changed in any way. Unlike its modification time, editors do not set it back."""

import os
import sys

if sys.platform == "win32":
    import _winapi
    import ctypes
    from contextlib import suppress

    _READ_ATTRIBUTES, _SHARE_ALL = 0x80, 7  # this neither locks a file nor fetches it from a cloud
    _BASIC_INFO = 0  # FILE_BASIC_INFO: times of creation, access, writing and change; attributes
    _TICKS_A_SECOND, _SECONDS_BEFORE_1970 = 10**7, 11_644_473_600

    _ask = ctypes.WinDLL("kernel32").GetFileInformationByHandleEx
    _ask.argtypes = ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p, ctypes.c_ulong

    def change_time(path: str | bytes, stat: os.stat_result) -> float:
        """Here `st_ctime` is the time of creation, which serves only where no other is kept."""
        info = (ctypes.c_int64 * 5)()
        with suppress(OSError):
            how = _READ_ATTRIBUTES, _SHARE_ALL, 0, _winapi.OPEN_EXISTING, 0, 0
            handle = _winapi.CreateFile(os.fsdecode(path), *how)
            _ask(handle, _BASIC_INFO, info, ctypes.sizeof(info))
            _winapi.CloseHandle(handle)
        return info[3] / _TICKS_A_SECOND - _SECONDS_BEFORE_1970 if info[3] else stat.st_ctime

else:

    def change_time(path: str | bytes, stat: os.stat_result) -> float:
        return stat.st_ctime

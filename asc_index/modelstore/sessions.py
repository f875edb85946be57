"""ONNX Runtime sessions, on the processor or on an accelerator."""

import contextlib
import functools
import io
import os
from types import ModuleType
from typing import TYPE_CHECKING

from asc_index.errors import InputError, ModelError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

CPU = "cpu"
_SUFFIX = "ExecutionProvider"
_REMOTE = {"azure"}  # it would send pictures to a service
_NVIDIA = {"cuda", "tensorrt"}


def _runtime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the runtime is imported
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the caller imported it first
    return onnxruntime


def provider_of(device: str) -> str:
    """The runtime's provider for a device such as `cuda`, or `cuda:1` for a second card."""
    offered = {
        name: provider
        for provider in _runtime().get_available_providers()
        if (name := provider.removesuffix(_SUFFIX).lower()) not in _REMOTE
    }
    name, colon, number = str(device).lower().partition(":")
    name = name.removesuffix(_SUFFIX.lower())
    if name not in offered or (colon and not number.isdecimal()):
        raise InputError(
            f"the installed ONNX Runtime offers no device {device!r}, only {', '.join(offered)}: "
            "for an accelerator, install its build in place of onnxruntime, such as onnxruntime-gpu"
        )
    return str(offered[name])


def check_device(device: str | None) -> str:
    """The device's name as sessions take it. The processor needs no look at the runtime."""
    if device is None or str(device).lower() == CPU:
        return CPU
    provider_of(device)
    return device.lower()


def open_session(graph: bytes | str, device: str = CPU) -> "InferenceSession":
    """A session for a graph's bytes or file. It works on the caller's thread."""
    runtime = _runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # faults are raised, and need not be printed too
    provider = provider_of(device)
    name, number = provider.removesuffix(_SUFFIX).lower(), device.partition(":")[2]
    if name in _NVIDIA:
        _load_cuda()
    chosen = provider, _provider_options(name, number)
    try:
        session = runtime.InferenceSession(graph, options, [chosen], enable_fallback=False)
    except Exception as error:  # the runtime's errors have no common class
        if name == CPU:
            raise
        cause = " ".join(str(error).split())
        raise ModelError(f"the device {device} did not start: {cause}") from error
    if provider not in session.get_providers():  # the runtime would go on with the processor
        raise ModelError(f"the device {device} did not start: check its driver and libraries")
    return session


def _provider_options(name: str, number: str) -> dict[str, str]:
    if name == "coreml":
        return {"ModelFormat": "MLProgram"}  # its default is the older, slower format
    if not number:
        return {}
    return {"device_type": f"GPU.{number}"} if name == "openvino" else {"device_id": number}


@functools.cache
def _load_cuda() -> None:
    """CUDA's libraries from pip are on no search path."""
    with contextlib.redirect_stdout(io.StringIO()):  # its remarks would spoil `--json`
        _runtime().preload_dlls()

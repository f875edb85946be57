"""What each provider is asked for. The runtime is a mock, since no accelerator is at hand."""

from unittest.mock import Mock

import pytest

from asc_index.errors import ModelError
from asc_index.modelstore import sessions

PROVIDERS = [f"{name}ExecutionProvider" for name in ("CPU", "CUDA", "OpenVINO", "CoreML", "Dml")]


@pytest.fixture
def runtime(monkeypatch):
    runtime = Mock(get_available_providers=lambda: PROVIDERS)
    runtime.InferenceSession.return_value.get_providers = lambda: PROVIDERS
    runtime.preload_dlls.side_effect = lambda: print("Skip loading CUDA")
    monkeypatch.setattr(sessions, "_runtime", lambda: runtime)
    sessions._load_cuda.cache_clear()
    yield runtime
    sessions._load_cuda.cache_clear()


@pytest.mark.parametrize(
    ("device", "options"),
    [
        ("cpu", {}),
        ("dml:1", {"device_id": "1"}),
        ("openvino", {}),
        ("openvino:1", {"device_type": "GPU.1"}),
        ("coreml", {"ModelFormat": "MLProgram"}),
    ],
)
def test_each_provider_gets_the_options_that_it_takes(runtime, device, options):
    sessions.open_session(b"", device)
    assert runtime.InferenceSession.call_args.args[2][0][1] == options
    runtime.preload_dlls.assert_not_called()


def test_cudas_libraries_are_loaded_first_once_and_quietly(runtime, capsys):
    sessions.open_session(b"", "cuda:1"), sessions.open_session(b"", "cuda")
    calls = [call[0] for call in runtime.mock_calls if call[0] != "SessionOptions"]
    assert calls == ["preload_dlls", "InferenceSession", "InferenceSession"]
    assert not capsys.readouterr().out


def test_a_device_that_does_not_start_gets_one_line(runtime):
    runtime.InferenceSession.side_effect = RuntimeError("Device GPU.1\n is not available")
    with pytest.raises(ModelError, match=r"openvino:1 did not start: Device GPU.1 is not"):
        sessions.open_session(b"", "openvino:1")

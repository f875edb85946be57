"""The presets by name. Each is the `PRESET` of a module, which is loaded when first asked for."""

from asc_index.errors import InputError

_MODULES = {
    "lop": "asc_index.presets.lop",
    "resnet": "asc_index.presets.resnet",
    "paper": "asc_index.presets.paper",
    "sface": "asc_index.presets.sface",
}
ALWAYS_AT_HAND = "lop"
# A new index takes the first whose files are at hand.
BEST_FIRST = ("sface", "resnet", ALWAYS_AT_HAND)
PUBLISHED_METHOD = "paper"


def register_preset(name: str, module: str) -> None:
    """Offer the `PRESET` of an importable module under a name."""
    _MODULES[name] = module


def preset_names() -> tuple[str, ...]:
    return tuple(_MODULES)


def module_of(name: str) -> str:
    if not isinstance(name, str) or name not in _MODULES:
        raise InputError(f"unknown preset {name!r}: choose from {', '.join(_MODULES)}")
    return _MODULES[name]

"""What a user may set in the `paper` preset. Quick to import: no compiled code is needed."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from asc_index.attributes.names import resolve
from asc_index.display import normalise_name
from asc_index.errors import InputError

CODERS = ("sc", "asc-d", "asc-w", "mascdl")
PATCHES = 175
MAX_ATOMS = 8192
MAX_SEGMENTS = 8
# These tell of the moment, not of the person: comparing them ranks strangers above matches.
PASSING_ATTRIBUTES = (
    *("smiling", "frowning", "teeth_not_visible", "mouth_closed", "eyes_open"),
    *("sunglasses", "wearing_hat", "blurry", "harsh_lighting", "face_mask", "profile"),
)


@dataclass(frozen=True)
class PaperSettings:
    """The coder and ranking of the MASCDL paper; docs/methods.md has the formulas."""

    coder: str = "mascdl"
    atoms: int = 256  # K, in each segment of each patch's dictionary
    dimensions: int = 32  # that PCA keeps of each patch; 0 keeps the whole histogram
    lam: float = 0.25
    sigma: float = 5.0  # how soft the partition is, in asc-w and mascdl
    partition: tuple[str, ...] = ("male", "black_hair")  # one segment each; sc has one, undivided
    threshold: int | None = None  # T, the most signature bits that may differ; None for any
    signature: tuple[str, ...] = ()  # what T and beta compare; none stands for the lasting ones
    beta: float = 0.006  # the weight of each attribute's agreement, in mascdl
    lower: float = 0.5  # LB and UB of equation 2
    upper: float = 1.5

    def __post_init__(self) -> None:
        coder = str(self.coder).lower().replace("_", "-")
        if coder not in CODERS:
            raise InputError(f"unknown coder {self.coder!r}: choose from {', '.join(CODERS)}")
        object.__setattr__(self, "coder", coder)
        for name in ("partition", "signature"):
            object.__setattr__(self, name, _attribute_names(name, getattr(self, name)))
        if self.coder != "sc" and not 1 <= len(self.partition) <= MAX_SEGMENTS:
            raise InputError(
                f"{coder} takes 1 to {MAX_SEGMENTS} partition attributes; for none, use coder=sc"
            )
        self._check("atoms", 2, MAX_ATOMS, whole=True)
        self._check("dimensions", 0, 1024, whole=True)
        self._check("lam", 1e-9, 1.5)  # vectors have length 1, so at 2 every code is empty
        self._check("sigma", 0, 1e9)
        self._check("beta", 0, 1e3)
        self._check("lower", 0, 1e3)
        self._check("upper", max(self.lower, 1e-9), 1e3)
        if self.threshold is not None:
            self._check("threshold", 0, 1024, whole=True)

    @property
    def segment_attributes(self) -> tuple[str, ...]:
        return () if self.coder == "sc" else self.partition

    @property
    def segments(self) -> int:
        return max(len(self.segment_attributes), 1)

    @property
    def codeword_count(self) -> int:
        return PATCHES * self.segments * self.atoms

    @property
    def softness(self) -> float:
        """The sigma that turns the one coder into the chosen one."""
        return {"sc": math.inf, "asc-d": 0.0}.get(self.coder, self.sigma)

    def compared_attributes(self, known: Collection[str]) -> tuple[str, ...]:
        """The signature, among the `known` attributes."""
        return self.signature or tuple(name for name in known if name not in PASSING_ATTRIBUTES)

    def check_attributes(self, known: Collection[str]) -> None:
        """Raise UnknownAttributeError if a setting names an attribute that is not `known`."""
        for name in self.segment_attributes + self.signature:
            resolve(name, known)

    def _check(self, name: str, least: float, most: float, whole: bool = False) -> None:
        value = getattr(self, name)
        is_number = isinstance(value, int if whole else int | float) and not isinstance(value, bool)
        if not (is_number and least <= value <= most):
            kind = "a whole number" if whole else "a number"
            raise InputError(f"{name} must be {kind} from {least:g} to {most:g}, not {value!r}")


def _attribute_names(setting: str, names: object) -> tuple[str, ...]:
    if not isinstance(names, tuple | list) or not all(isinstance(name, str) for name in names):
        raise InputError(f"{setting} must be a list of attribute names, not {names!r}")
    return tuple(dict.fromkeys(normalise_name(name) for name in names))

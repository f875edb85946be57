"""Choosing between a scan and probing, by what each would cost."""

import math

from asc_index.engine.search.lists import Probe
from asc_index.engine.spec import EXACT_ROWS
from asc_index.engine.storage.manifest import CALIBRATED_TOP, Manifest
from asc_index.engine.storage.postings import ATOMS_A_ROW

_ROOM = 1 << 16
_SPARE_POSTINGS = 4000  # read beyond the calibrated need, since they cost next to nothing

# Rough costs in nanoseconds. Only their ratios matter.
_PREPARING = 15000.0
_ATOM_BYTE = 0.02
_LIST = 60.0  # in each segment
_POSTING_BYTE = 0.09
_SHORTLISTED = 100.0
_TURNED_AWAY = 30.0  # a posting that would be shortlisted but for the filter
_ROW = 2.0
_BYTE_IN_ORDER = 0.03
_BYTE_SCATTERED = 0.1


def rows_always_scanned(manifest: Manifest) -> float:
    """So few cost less than a probe's first step, and are not worth planning for."""
    if (info := manifest.dictionary) is None:
        return math.inf
    first_step = _PREPARING + info.atoms * info.rank * _ATOM_BYTE
    return first_step / (_ROW + manifest.spec.width * _BYTE_SCATTERED)


def plan_probe(
    manifest: Manifest, selected: int, top: int, effort: float, forced: bool, read: float = 1.0
) -> Probe | None:
    """How to probe for the `top` of `selected` rows; None if scanning them is the better plan.

    `read` is the share of each list that the filter's cells take.
    """
    info = manifest.dictionary
    coded = [segment for segment in manifest.segments if segment.dictionary]
    if info is None or info.calibration is None or not coded or not selected:
        return None
    if effort >= 1 and manifest.size < EXACT_ROWS and not (forced or manifest.always_code):
        return None
    calibration = info.calibration
    stored = sum(segment.rows for segment in coded)
    top = min(max(top, CALIBRATED_TOP // 2), selected)  # one estimate alone is a poor yardstick
    depth = top / CALIBRATED_TOP
    top = min(round(top * math.sqrt(max(effort, 1.0))), selected)
    # In an index that has shrunk since it was measured, the same neighbours lie further out.
    spread = depth * max(calibration.size / stored, 1.0)
    postings = sum(segment.postings for segment in coded) / info.atoms  # in a list
    spare = min(_SPARE_POSTINGS / postings, info.atoms / 32)
    needed = calibration.probes * spread**calibration.exponent
    probes = min(math.ceil((needed + spare) * effort), info.atoms)
    slack = calibration.slack * effort**0.4
    if forced:
        room = ATOMS_A_ROW * selected
        return Probe(probes, calibration.margin, effort, info.atoms, slack, room, top)

    shortlist = calibration.shortlist * depth**0.8 * effort
    width, share = manifest.spec.width, selected / stored
    scan = selected * (_ROW + width * (_BYTE_IN_ORDER if share > 0.25 else _BYTE_SCATTERED))
    fixed = _PREPARING + info.atoms * info.rank * _ATOM_BYTE
    fixed += shortlist * (
        _SHORTLISTED + _TURNED_AWAY * max(read / share, 1.0) + width * _BYTE_SCATTERED / 2
    )
    each = read * postings * (info.sketch_bytes + 6) * _POSTING_BYTE + len(coded) * _LIST
    expected = min(probes * min(share, 1.0) ** -calibration.exponent, info.atoms)
    if fixed + expected * each > scan:
        return None
    room = min(max(_ROOM, 16 * top), math.ceil(scan / _SHORTLISTED) + ATOMS_A_ROW * top)
    return Probe(probes, calibration.margin, effort, math.ceil(scan / each), slack, room, top)

import numpy as np
import pytest

from asc_index.attributes.adjustments import Adjustment, FaceFeatures
from asc_index.attributes.logistic import fit_logistic, fit_wide_logistic


def test_vectors_count_only_where_a_face_has_one_and_unknown_stays_unknown():
    faces = FaceFeatures(np.ones((3, 2)), np.array([True, False, True]), np.eye(2))
    adjustment = Adjustment(np.array([4.0, 6.0]), -1, 0.5)
    logits = Adjustment.from_bytes(adjustment.to_bytes()).apply(np.array([2, 2, np.nan]), faces)
    assert logits == pytest.approx([1 + 4 - 1, 2, np.nan], nan_ok=True)


def test_marking_only_false_hits_removes_their_kind_and_keeps_the_true_ones():
    rng = np.random.default_rng(0)
    kinds = np.repeat(["true", "false", "other"], [100, 60, 840])
    appearance = rng.standard_normal((1000, 260))
    appearance[kinds != "other", :8] += 2
    appearance[kinds == "false"] += rng.standard_normal(260)  # as alike as one person's photos
    logits = np.where(kinds == "other", -4.0, 1.5)
    marks = np.full(1000, np.nan)
    marks[100:110] = 0
    faces = FaceFeatures(appearance, np.zeros(1000, bool), np.empty((0, 0)))
    stored = Adjustment().corrected(logits, faces, marks).to_bytes()
    after = Adjustment.from_bytes(stored).apply(logits, faces)
    assert (after[110:160] > 0).mean() < 0.35
    assert (after[:100] > 0).mean() > 0.85


def test_the_wide_solver_agrees_with_newtons():
    rng = np.random.default_rng(0)
    features, targets, offsets = rng.normal(size=(50, 9)), rng.random(50), rng.normal(size=50)
    expected = fit_logistic(features, targets, offsets, ridge=0.5)
    assert fit_wide_logistic(features, targets, offsets, 2) == pytest.approx(expected, abs=2e-3)

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from asc_index.attributes.classifiers import REGION_LENGTH
from asc_index.attributes.logistic import fit_logistic, sigmoid
from asc_index.attributes.teaching import TaughtClassifier, teach
from asc_index.errors import InputError

FEATURES = 21 * REGION_LENGTH
LOCAL = np.r_[np.zeros(40), 2, -2, np.zeros(FEATURES - 42)]


def faces(rng, labels, shift):
    return rng.standard_normal((len(labels), FEATURES)) + np.outer(labels, shift)


def taught(shift, each_side, share=0.5, seed=0):
    """A classifier, with new faces and their labels."""
    rng = np.random.default_rng(seed)
    marks, truth = np.arange(2 * each_side) % 2 == 0, rng.random(2000) < share
    others = faces(rng, truth, shift)
    return teach(faces(rng, marks, shift), marks, background=others), others, truth


def test_ten_a_side_find_an_attribute_in_one_region():
    # The plain difference of the means would reach about 0.84 here, and the truth 0.977.
    draws = [taught(LOCAL, 10, share=0.1, seed=seed) for seed in range(10)]
    aucs = [roc_auc_score(truth, each.probabilities(others)) for each, others, truth in draws]
    assert np.mean(aucs) > 0.9
    assert np.mean([each.accuracy for each, _, _ in draws]) >= 0.75


def test_many_marks_find_an_attribute_that_is_spread_thin():
    classifier, others, truth = taught(np.full(FEATURES, 0.15), 150)
    assert roc_auc_score(truth, classifier.probabilities(others)) > 0.93


def test_a_rare_attribute_stays_rare_although_half_of_the_marks_have_it():
    draws = [taught(LOCAL, 10, share=0.05, seed=seed) for seed in range(10)]
    assert 0.01 < np.mean([each.probabilities(others) > 0.5 for each, others, _ in draws]) < 0.1


def test_marks_that_mean_nothing_get_an_honest_accuracy():
    accuracies = [taught(0 * LOCAL, 10, seed=seed)[0].accuracy for seed in range(8)]
    assert 0.3 < np.mean(accuracies) < 0.65


def test_a_classifier_survives_storage():
    classifier, others, _ = taught(LOCAL, 5)
    stored = TaughtClassifier.from_bytes(classifier.to_bytes())
    assert stored.probabilities(others) == pytest.approx(classifier.probabilities(others), abs=1e-5)
    with pytest.raises(InputError, match="another preset"):
        stored.probabilities(others[:, :-REGION_LENGTH])


def test_identical_faces_on_both_sides_give_no_confidence():
    same = np.ones((6, FEATURES))
    assert teach(same, [1, 1, 1, 0, 0, 0]).probabilities(same) == pytest.approx(0.5)


def test_too_few_marks_are_refused():
    with pytest.raises(InputError, match="at least 3"):
        teach(np.zeros((5, FEATURES)), [1, 1, 0, 0, 0])


def test_logistic_regression_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    features = rng.standard_normal((300, 3))
    targets = rng.random(300) < sigmoid(features @ [2, -1, 0])
    oracle = LogisticRegression(fit_intercept=False, tol=1e-9).fit(features, targets).coef_[0]
    assert fit_logistic(features, targets, ridge=1) == pytest.approx(oracle, abs=1e-3)
    # An offset that is a multiple of a feature comes off that feature's weight.
    moved = fit_logistic(features, targets, offsets=features[:, 0]) - fit_logistic(
        features, targets
    )
    assert moved == pytest.approx([-1, 0, 0], abs=1e-3)

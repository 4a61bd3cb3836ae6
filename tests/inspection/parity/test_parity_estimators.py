import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import feint
from games import flags

X, Y = flags(rows=120, width=5)


def fitted(estimator, y, **options):
    return feint.InspectionPolicy(estimator, basis="parity", budget=0.3).fit(X, y, **options)


@pytest.mark.parametrize("estimator", [BernoulliNB(), make_pipeline(BernoulliNB())])
def test_an_estimator_is_fitted_and_then_gives_p(estimator):
    weight = np.arange(len(Y)) % 3
    frozen = FrozenEstimator(BernoulliNB().fit(X, Y, sample_weight=weight))
    own, given, labelled = (
        fitted(*source, sample_weight=weight).certificate_.upper
        for source in ((estimator, Y), (frozen, None), (None, Y))
    )
    assert own == pytest.approx(given)
    assert own != pytest.approx(labelled, abs=1e-3)


def test_labels_beat_a_frozen_estimator_with_a_warning():
    with pytest.warns(UserWarning, match="Leave y out"):
        policy = fitted(FrozenEstimator(BernoulliNB().fit(X, Y)), Y)
    assert policy.certificate_ == fitted(None, Y).certificate_


def test_an_estimator_without_probabilities_is_refused():
    with pytest.raises(feint.InputError, match=r"LinearSVC has no predict_proba\. Calibrate"):
        fitted(LinearSVC(), Y)

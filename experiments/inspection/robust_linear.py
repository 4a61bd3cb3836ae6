"""Two linear classifiers that allow for evasion, but decide without chance."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from feint.core.types import Floats

_HINGE_WIDTHS = (0.3, 0.03)  # its corner is rounded, ever less, so that L-BFGS applies
_TYPICAL_CURVATURE = 0.1  # of a row's loss; it only sets step sizes

# From the rows' scores and ‖w‖² to the objective, and its derivative in each of the two.
Objective = Callable[[Floats, float], tuple[float, Floats, float]]


class Examples(NamedTuple):
    features: sp.csr_array
    malicious: Floats  # each row's count in each class
    benign: Floats


class Linear(NamedTuple):
    weights: Floats
    intercept: float


def prediction_game(examples: Examples, rho: float, penalty: float) -> Linear:
    """The Stackelberg prediction game, after Brückner and Scheffer (2011).

    Each malicious row moves to the real x' that minimizes `log(1 + exp f(x')) + rho ‖x' − x‖²/2`.
    The learner minimizes the logistic loss on the moved rows, plus `penalty · ‖w‖²/2`. With an
    infinite rho nothing moves, and this is a logistic regression.
    """
    attacks = np.flatnonzero(examples.malicious)
    malicious, benign = examples.malicious[attacks], examples.benign

    def objective(scores: Floats, norm: float) -> tuple[float, Floats, float]:
        moved = moved_scores(scores[attacks], norm / rho)
        p, slope = expit(moved), benign * expit(scores)
        by_score = malicious * (p - 1) / (1 + norm / rho * p * (1 - p))
        slope[attacks] += by_score
        loss = float(malicious @ np.logaddexp(0, -moved) + benign @ np.logaddexp(0, scores))
        return loss + penalty * norm / 2, slope, penalty / 2 - by_score @ p / rho

    return _minimize(examples, objective, penalty, np.inf)


def moved_scores(scores: Floats, reach: float) -> Floats:
    """The root of `s + reach · sigmoid(s) = score`, where `reach` is `‖w‖² / rho`."""
    if not reach:
        return scores
    moved = np.zeros(len(scores))  # from the point of inflection, Newton's method never overshoots
    for _ in range(100):
        p = expit(moved)
        step = (moved + reach * p - scores) / (1 + reach * p * (1 - p))
        moved -= step
        if np.abs(step).max(initial=0) < 1e-6:  # the error is now about its square
            break
    return moved


def bounded_svm(examples: Examples, bound: float, C: float) -> Linear:
    """Minimize `‖w‖²/2 + C Σ hinge` with `|wⱼ| ≤ bound`, after Sec-SVM (Demontis and others)."""
    width, model = 0.0, None

    def objective(scores: Floats, norm: float) -> tuple[float, Floats, float]:
        loss, slope = norm / (2 * C), np.zeros(len(scores))
        for sign, mass in (1, examples.malicious), (-1, examples.benign):
            short = 1 - sign * scores + width / 2
            share = np.clip(short / width, 0, 1)
            loss += float(mass @ (share * (short - share * width / 2)))
            slope -= sign * mass * share
        return loss, slope, 1 / (2 * C)

    for width in _HINGE_WIDTHS:  # noqa: B007 (the objective reads it)
        model = _minimize(examples, objective, 1 / C, bound, model)
    assert model is not None
    return model


def calibrated(model: Linear, examples: Examples) -> Linear:
    """The same ranking as log-odds (Platt), so that `p(x) ≥ G / (G + V)` has a meaning."""
    scores = sp.csr_array((examples.features @ model.weights)[:, None])
    (slope,), intercept = prediction_game(examples._replace(features=scores), np.inf, 1e-2)
    return Linear(slope * model.weights, intercept)


def _minimize(
    examples: Examples,
    objective: Objective,
    ridge: float,
    bound: float,
    start: Linear | None = None,
) -> Linear:
    features, mass = examples.features, examples.malicious + examples.benign
    by_feature, total = features.T, mass.sum()
    # Centring each feature, and scaling it by its curvature, makes L-BFGS converge fast.
    centre = by_feature @ mass / total
    spread = np.maximum(by_feature.power(2) @ mass - total * centre**2, 0)
    scale = (_TYPICAL_CURVATURE * np.append(spread, total) + ridge) ** -0.5

    def in_full(scaled: Floats) -> tuple[float, Floats]:
        w, offset = (scaled * scale)[:-1], scaled[-1] * scale[-1]
        loss, by_score, by_norm = objective(features @ w + (offset - centre @ w), float(w @ w))
        gradient = by_feature @ by_score - by_score.sum() * centre + 2 * by_norm * w
        return loss, np.append(gradient, by_score.sum()) * scale

    w, intercept = start or (np.zeros(len(centre)), 0.0)
    limit = np.append(np.full(len(centre), bound), np.inf) / scale
    first, box = np.append(w, intercept + centre @ w) / scale, Bounds(-limit, limit)
    options = {"ftol": 1e-7, "maxiter": 1000}
    found = minimize(in_full, first, jac=True, method="L-BFGS-B", bounds=box, options=options).x
    w = np.clip((found * scale)[:-1], -bound, bound)
    return Linear(w, float(found[-1] * scale[-1] - centre @ w))

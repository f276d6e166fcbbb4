"""A win rate with something held equal, such as length: a logistic fit on soft labels."""

import math
from typing import NamedTuple

import numpy as np

from judge.stats.intervals import Floats, Integers, cluster_sums, unseen_share
from judge.stats.t_distribution import t95
from judge.types import Metric

FEWEST_ROWS = 10

_RIDGE = 1e-3  # keeps the fit finite when one side always wins, or a feature never varies
_FEW_OF_EACH = 30  # with more wins and losses than this, the sandwich estimate takes over
_MOST_STEPS = 100
_DECIMALS = 8  # linear algebra libraries disagree in the last digits, and runs must replay


class Rows(NamedTuple):
    features: Floats
    labels: Floats
    weights: Floats


def controlled_rate(
    rows: Rows, equalised: Floats, clusters: Integers, fixed: Rows | None = None
) -> Metric:
    """The mean prediction at the `equalised` features. `fixed` rows steady the fit.

    The standard error is the sandwich estimate with each residual scaled for its leverage, so it
    covers the uncertainty of the fit as well as the draw of the rows.
    """
    every = Rows(*map(np.concatenate, zip(rows, fixed, strict=True))) if fixed else rows
    coefficients, inverse = _fit(every)
    fitted = _sigmoid(rows.features @ coefficients)
    predicted = _sigmoid(equalised @ coefficients)
    value, n = float(predicted.mean()), len(predicted)

    slope = equalised.T @ (predicted * (1 - predicted)) / n
    spread = np.einsum("ij,jk,ik->i", rows.features, inverse, rows.features)
    leverage = np.minimum(spread * rows.weights * fitted * (1 - fitted), 0.99)
    residuals = rows.weights * (rows.labels - fitted) / (1 - leverage)
    influence = residuals * (rows.features @ inverse @ slope) + (predicted - value) / n
    by_cluster = cluster_sums(influence, clusters)
    k = len(by_cluster)
    stderr = math.sqrt(math.fsum(by_cluster**2))

    # On the logit scale, and never narrower than a share of rows that k of them could miss.
    odds = np.clip(value, 1e-9, 1 - 1e-9)
    # Rare wins that a sample missed leave no residual. The model's own variance still holds them.
    by_model = math.sqrt(slope @ inverse @ slope)
    doubt = min(1.0, _FEW_OF_EACH / max(1e-9, min(rows.labels.sum(), n - rows.labels.sum())))
    error = max(stderr, doubt * by_model)
    half = t95(max(1, k - rows.features.shape[1])) * error / (odds * (1 - odds))
    low, high = _sigmoid(math.log(odds / (1 - odds)) + np.array([-half, half]))
    unseen = unseen_share(k)
    low, high = min(low, value * (1 - unseen)), max(high, value + unseen * (1 - value))
    return Metric(
        value=round(value, _DECIMALS),
        stderr=round(stderr, _DECIMALS),
        ci95=(round(float(low), _DECIMALS), round(float(high), _DECIMALS)),
        n=n,
    )


def fitted_chances(rows: Rows, features: Floats) -> Floats:
    """What the fit to `rows` predicts for other features."""
    return _sigmoid(features @ _fit(rows)[0]).round(_DECIMALS)


def _fit(rows: Rows) -> tuple[Floats, Floats]:
    """Newton's method with step halving: the coefficients, and the inverse of the Hessian."""
    features, labels, weights = rows

    def loss(coefficients: Floats) -> float:
        logits = features @ coefficients
        penalty = _RIDGE / 2 * coefficients @ coefficients
        return float(weights @ (np.logaddexp(0, logits) - labels * logits) + penalty)

    coefficients: Floats = np.zeros(features.shape[1])
    for _ in range(_MOST_STEPS):
        fitted = _sigmoid(features @ coefficients)
        curvature = (features.T * (weights * fitted * (1 - fitted))) @ features
        inverse = np.linalg.inv(curvature + _RIDGE * np.eye(len(coefficients)))
        step = inverse @ (features.T @ (weights * (labels - fitted)) - _RIDGE * coefficients)
        worst = loss(coefficients) + 1e-9
        while loss(coefficients + step) > worst:
            step /= 2
        coefficients = coefficients + step
        if np.abs(step).max() < 1e-10:
            break
    return coefficients, inverse.astype(np.float64)


def _sigmoid(logits: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)), dtype=np.float64)

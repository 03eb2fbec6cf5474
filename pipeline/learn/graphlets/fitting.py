"""The training stage of the paper's Table 1: embed a sample of graphlets, and fit the GMM and the SVM to it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.svm import LinearSVC

from patchkin.pipeline.learn.graphlets import embedding
from patchkin.pipeline.learn.graphlets.sampling import Sample
from patchkin.pipeline.maths.arrays import TINY, Bools, Floats, Ints, principal_axes

ROUNDS = 3
WIDEST = 128
"""The embedding has a dimension for each class, up to this many."""

COMPONENTS = 5
MIXTURE_SAMPLE = 4_000
POSITIVES, NEGATIVES = 2_000, 6_000
PENALTY = 0.01
NEVER = -20
"""The log-odds of a class without examples."""
BACKGROUND_BELOW = 0.5
"""Of the log-odds that a tag reaches in its photo."""
REACH_QUANTILE = 0.93
"""Not the maximum: that is one graphlet's luck, and each round would wear a thing down to its most typical part."""


@dataclass(frozen=True)
class Fit:
    exact: Floats
    """Each graphlet's place in the embedding, size after size."""
    propagated: Floats
    """Its place as a graphlet of a new photo would be given it."""
    planes: Floats


def fit(samples: Sequence[Sample], tags: Bools, *, background: bool, without: str) -> Fit:
    """Graphlets start with all their photo's tags. Each round narrows them to one, and embeds them again."""
    photo = np.concatenate([sample.photo for sample in samples])
    result = _fit_once(samples, np.column_stack([np.zeros(len(photo), bool), tags[photo]]), without)
    for _ in range(ROUNDS):
        log_odds = result.propagated @ result.planes[:-1, 1:] + result.planes[-1, 1:]
        labels = own_labels(log_odds, photo, tags, background=background)
        result = _fit_once(samples, labels, without)
    return result


def _fit_once(samples: Sequence[Sample], labels: Bools, without: str) -> Fit:
    ends = np.cumsum([len(sample.photo) for sample in samples])[:-1]
    parts = zip(samples, np.split(labels, ends), np.split(_reference(labels), ends), strict=True)
    exact = [
        embedding.aligned(_embed(sample, own, reference.shape[1], without), reference)
        for sample, own, reference in parts
    ]
    propagated = np.concatenate([sample.blends @ own for sample, own in zip(samples, exact, strict=True)])
    scale = max(propagated.std(), TINY)
    return Fit(np.concatenate(exact) / scale, propagated / scale, fit_svm(propagated / scale, labels))


def _embed(sample: Sample, labels: Bools, width: int, without: str) -> Floats:
    if without == "embedding":
        return embedding.kernel_pca(sample.bases, width)
    objective = sample.layout
    if without != "tags":
        objective = objective + embedding.tag_term(sparse.csr_array(labels, dtype=np.float64), sample.context)
    return embedding.leading_coordinates(objective, width)  # Eq. 9


def _reference(labels: Bools) -> Floats:
    """The standardised tag vectors, which all sizes share, or their leading components if they are too wide."""
    vectors = labels[:, labels.any(axis=0)].astype(np.float32)
    vectors -= vectors.mean(axis=0)
    vectors /= vectors.std(axis=0) + 1e-3
    return vectors if vectors.shape[1] <= WIDEST else vectors @ principal_axes(vectors, WIDEST)[0]


def fit_mixture(coordinates: Floats) -> tuple[Floats, Floats, Floats]:
    """The components' weights and means, and the Cholesky factors of their precisions."""
    sample = np.random.default_rng(0).permutation(coordinates)[:MIXTURE_SAMPLE].astype(np.float64)
    mixture = GaussianMixture(min(COMPONENTS, len(sample)), reg_covar=1e-3, max_iter=25, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # only the densities' order is used
        mixture.fit(sample)
    return mixture.weights_, mixture.means_, mixture.precisions_cholesky_


def fit_svm(coordinates: Floats, labels: Bools) -> Floats:
    """One linear SVM a class, scaled after Platt to give log-odds. Shape (width + 1, classes), with the bias last.

    Each class weighs as much as all that it is not, or the common tags would swamp the rest.
    """
    order = np.random.default_rng(0).permutation(len(coordinates))
    planes = np.zeros((coordinates.shape[1] + 1, labels.shape[1]), np.float32)
    for plane, wanted in zip(planes.T, labels.T, strict=True):
        if wanted.all() or not wanted.any():
            plane[-1] = 0 if wanted.any() else NEVER
            continue
        chosen = np.concatenate([order[wanted[order]][:POSITIVES], order[~wanted[order]][:NEGATIVES]])
        points, truth = coordinates[chosen], wanted[chosen]
        svm = LinearSVC(C=PENALTY, class_weight="balanced", dual=False, tol=1e-2).fit(points, truth)
        platt = LogisticRegression(class_weight="balanced", tol=1e-2).fit(svm.decision_function(points)[:, None], truth)
        plane[:] = platt.coef_[0] * np.append(svm.coef_, svm.intercept_)
        plane[-1] += platt.intercept_[0]
    return planes


def own_labels(log_odds: Floats, photo: Ints, tags: Bools, *, background: bool) -> Bools:
    """Narrow each graphlet's tags to the one that it stands out for in its photo. The background comes first.

    `log_odds` is (graphlets, labels) and `tags` is (photos, labels).
    """
    best, total = np.full(tags.shape, -np.inf, np.float32), np.zeros(tags.shape, np.float32)
    np.maximum.at(best, photo, log_odds)
    np.add.at(total, photo, log_odds)
    mean = total / np.maximum(np.bincount(photo, minlength=len(tags)), 1)[:, None]
    standing = np.where(tags[photo], (log_odds - mean[photo]) / (best - mean + TINY)[photo], -np.inf)
    chosen = 1 + standing.argmax(axis=1)
    if background:
        reach = pd.DataFrame(log_odds).groupby(photo).transform("quantile", REACH_QUANTILE).to_numpy()
        claims = tags[photo] & (log_odds > BACKGROUND_BELOW * np.maximum(reach, 0))
        chosen[~claims.any(axis=1)] = 0
    return chosen[:, None] == np.arange(1 + tags.shape[1])

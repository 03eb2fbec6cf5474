"""The training stage of the paper's Table 1: embed a sample of graphlets, and fit the GMM and the SVM to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from pipeline.arrays import TINY, Bools, Floats, Ints
from pipeline.graphlets import embedding
from pipeline.graphlets.learning import fit_svm, own_labels
from pipeline.graphlets.propagation import Anchors

ROUNDS = 3
WIDEST = 128
"""The embedding has a dimension for each class, up to this many."""


@dataclass(frozen=True)
class Sample:
    """Training graphlets of one size, in order of photo."""

    bases: Floats
    photo: Ints
    context: Floats
    """φ."""
    fixed: Ints
    """The class that a user's fix gives each, or -1."""

    @cached_property
    def layout(self) -> LinearOperator:
        return embedding.layout_term(self.bases, self.photo, self.context)

    @cached_property
    def anchors(self) -> Anchors:
        return Anchors.of(self.bases)

    @cached_property
    def blends(self) -> sparse.csr_array:
        return self.anchors.blends_from_other_photos(self.bases, self.photo)


@dataclass(frozen=True)
class Fit:
    exact: Floats
    """Each graphlet's place in the embedding, size after size."""
    propagated: Floats
    """Its place as a graphlet of a new photo would be given it."""
    planes: Floats


def fit(samples: Sequence[Sample], tags: Bools, *, background: bool, without: str) -> Fit:
    """Graphlets start with all their photo's tags. Each round narrows them to one, and embeds them again."""
    photo, fixed = (np.concatenate(parts) for parts in zip(*((s.photo, s.fixed) for s in samples), strict=True))
    result = _fit_once(samples, np.column_stack([np.zeros(len(photo), bool), tags[photo]]), without)
    for _ in range(ROUNDS):
        log_odds = result.propagated @ result.planes[:-1, 1:] + result.planes[-1, 1:]
        labels = own_labels(log_odds, photo, tags, background=background)
        labels[fixed >= 0] = fixed[fixed >= 0, None] == np.arange(labels.shape[1])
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
    if vectors.shape[1] <= WIDEST:
        return vectors
    return vectors @ np.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -WIDEST:]

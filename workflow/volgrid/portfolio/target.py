"""The long-run correlation matrix, shrunk by cross-validation."""

import numpy as np

from volgrid.arrays import Floats
from volgrid.portfolio.correlation_models import unit_diagonal

FOLDS = 5
LEAST_EIGENVALUE = 1e-6


def shrunken_target(shocks: Floats) -> Floats:
    """A positive definite correlation matrix of shocks of shape (periods, assets), in which a zero is absent.

    A sample matrix spreads its eigenvalues too far, so that some mixtures of many assets look safer than they are.
    Each eigenvalue is replaced by the variance that its direction had on periods left out of the estimate.
    """
    from scipy.optimize import isotonic_regression

    # Each pair is scaled over the periods since both began, so a late listing does not look uncorrelated.
    overlap = (shocks**2).T @ _listed(shocks)
    scale = np.sqrt(np.maximum(overlap * overlap.T, 1e-300))
    sample, variances = shocks.T @ shocks / scale, np.zeros(shocks.shape[1])
    for fold in range(FOLDS):
        left_out = shocks[fold::FOLDS].T @ shocks[fold::FOLDS] / scale
        directions = np.linalg.eigh(sample - left_out)[1]
        variances += (directions * (left_out @ directions)).sum(axis=0)
    variances = np.maximum(isotonic_regression(variances).x, LEAST_EIGENVALUE)
    root = np.linalg.eigh(sample)[1] * np.sqrt(variances)
    return unit_diagonal(root @ root.T)


def _listed(shocks: Floats) -> Floats:
    moved = shocks != 0
    return np.asarray(np.maximum.accumulate(moved) & np.maximum.accumulate(moved[::-1])[::-1], dtype=float)

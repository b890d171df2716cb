"""Machine-learning regressors from scikit-learn as forecasters of variance. A plug-in extends `Learner`."""

from volgrid.models.learners.base_learner import Learner

__all__ = ["Learner"]

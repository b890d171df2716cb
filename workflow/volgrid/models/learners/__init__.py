"""Machine-learning regressors as forecasters of log variance. A plug-in extends `Learner`."""

from volgrid.models.learners.learner import Learner

__all__ = ["Learner"]

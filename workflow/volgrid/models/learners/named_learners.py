"""The learners that a study can list by name: `ridge`, `lasso`, `elastic_net`, `random_forest` and `mlp`.

Each only builds its scikit-learn regressor. `Learner` supplies the standardised features x and the label y, which is
the log of a future variance over its recent mean.
"""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, PositiveInt

from volgrid.core.settings import as_list
from volgrid.models.learners.base_learner import Learner
from volgrid.models.setting_types import RefitEvery, RefitGrowth
from volgrid.works import Work

RIDGE = Work(
    "Hoerl, A. E. and Kennard, R. W.",
    1970,
    "Ridge regression: Biased estimation for nonorthogonal problems",
    "Technometrics",
    12,
    "55-67",
)
LASSO = Work(
    "Tibshirani, R.",
    1996,
    "Regression shrinkage and selection via the lasso",
    "Journal of the Royal Statistical Society, Series B",
    58,
    "267-288",
)
ELASTIC_NET = Work(
    "Zou, H. and Hastie, T.",
    2005,
    "Regularization and variable selection via the elastic net",
    "Journal of the Royal Statistical Society, Series B",
    67,
    "301-320",
)
BREIMAN = Work("Breiman, L.", 2001, "Random forests", "Machine Learning", 45, "5-32")

# A linear learner chooses among this many penalties, which are evenly spaced in their logarithms.
PENALTY_COUNT = 10
# The smallest penalty gives nearly least squares.
MIN_PENALTY = 1e-3
# The largest penalty is 1 over the lasso's share, since the ridge part shrinks less. A share below this counts as this.
MIN_LASSO_SHARE = 0.1
# The share of the features that each split of a forest may use: two of the three HAR terms.
FOREST_FEATURE_SHARE = 0.67
# The share of the rows that each tree is grown on. A smaller share makes the trees faster and less alike.
FOREST_SAMPLE_SHARE = 0.5
# The L2 penalties between which the feed-forward network chooses. Both are strong, since the labels are mostly noise.
MLP_PENALTIES = [3, 30]
# That network's L-BFGS iterations. The limit trades a closer fit for time.
MLP_ITERATIONS = 50


def _forward_validation(gap: int) -> Any:
    """Return a splitter that validates on the second and the last third of the rows, after training on earlier rows."""
    from sklearn.model_selection import TimeSeriesSplit

    return TimeSeriesSplit(2, gap=int(gap))


class Lasso(Learner):
    """A linear learner that drops weak inputs.

    It minimises mean((y - x b)^2) / 2 + penalty * sum(|b|), with the penalty chosen by validation.
    """

    cited_works = (LASSO,)
    can_overfit = False

    refit_every: RefitEvery = 126
    refit_growth: RefitGrowth = 0.05

    @property
    def lasso_share(self) -> float:
        """The weight of the L1 penalty. The L2 penalty gets the rest."""
        return 1.0

    def regressor(self, gap: int) -> Any:
        from sklearn.linear_model import ElasticNetCV

        penalties = np.geomspace(MIN_PENALTY, 1 / max(self.lasso_share, MIN_LASSO_SHARE), PENALTY_COUNT)
        return ElasticNetCV(l1_ratio=self.lasso_share, alphas=penalties, cv=_forward_validation(gap))


class Ridge(Lasso):
    """A linear learner whose coefficients are shrunk.

    It minimises mean((y - x b)^2) / 2 + penalty * sum(b^2) / 2, with the penalty chosen by validation.
    """

    cited_works = (RIDGE,)

    @property
    def lasso_share(self) -> float:
        return 0.0


class ElasticNet(Lasso):
    """A linear learner with the penalties of both ridge and lasso.

    It minimises mean((y - x b)^2) / 2 + penalty * (l1_ratio sum(|b|) + (1 - l1_ratio) sum(b^2) / 2).
    """

    cited_works = (ELASTIC_NET,)

    l1_ratio: float = Field(default=0.5, ge=0, le=1, description="The lasso's share of the penalty.")

    @property
    def lasso_share(self) -> float:
        return self.l1_ratio


class RandomForest(Learner):
    """The mean of trees that are grown on random samples.

    y = mean_i tree_i(x) + error
    """

    cited_works = (BREIMAN,)
    fits_steps_together = True

    trees: int = Field(default=50, ge=1, le=5000, description="The number of trees.")
    min_leaf: int = Field(default=20, ge=1, description="The fewest examples in a leaf.")

    def regressor(self, gap: int) -> Any:
        from sklearn.ensemble import RandomForestRegressor

        return RandomForestRegressor(
            self.trees,
            min_samples_leaf=self.min_leaf,
            max_features=FOREST_FEATURE_SHARE,
            max_samples=FOREST_SAMPLE_SHARE,
            random_state=self.seed,
        )


class Mlp(Learner):
    """A small feed-forward network on the HAR terms.

    With one hidden layer, y = tanh(x W + a) V + b + error.
    """

    fits_steps_together = True
    can_overfit = False

    units: Annotated[tuple[PositiveInt, ...], BeforeValidator(as_list)] = Field(
        default=(8,), min_length=1, description="The sizes of the hidden layers."
    )

    def regressor(self, gap: int) -> Any:
        from sklearn.model_selection import GridSearchCV
        from sklearn.neural_network import MLPRegressor

        network = MLPRegressor(
            hidden_layer_sizes=self.units,
            activation="tanh",
            solver="lbfgs",
            max_iter=MLP_ITERATIONS,
            random_state=self.seed,
        )
        return GridSearchCV(
            network, {"alpha": MLP_PENALTIES}, scoring="neg_mean_squared_error", cv=_forward_validation(gap)
        )

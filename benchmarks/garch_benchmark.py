"""Compare volgrid's GARCH(1,1) with the benchmark of Fiorentini, Calzolari and Panattoni (1996).

    python benchmarks/garch_benchmark.py DATA

DATA/realized/dem_gbp.csv holds the set dmbp of the R package rugarch: daily returns of the mark against the pound, in
the column `return_pct`. The exit status is 1 if an estimate or a standard error is off by more than 1%.
docs/replication.md shows the table.
"""

import sys
from pathlib import Path

import pandas as pd

from volgrid.data.estimators import Estimator
from volgrid.models.base import History
from volgrid.models.garch.standard_garch import Garch

# These are for returns in percent. The standard errors come from the Hessian alone.
PUBLISHED = pd.DataFrame(
    {
        "estimate": [-0.00619041, 0.0107613, 0.153134, 0.805974],
        "standard_error": [0.00846212, 0.00285271, 0.0265228, 0.0335527],
    },
    index=["mu", "omega", "alpha", "beta"],
)
# The factors that convert these four parameters from returns as fractions to returns in percent.
TO_PERCENT = [100, 100**2, 1, 1]
RELATIVE_TOLERANCE = 0.01


def coefficients(data: Path, robust: bool) -> pd.DataFrame:
    """Return volgrid's estimates in the form of PUBLISHED, with `robust` standard errors or those of the Hessian."""
    returns = pd.read_csv(data / "realized/dem_gbp.csv")["return_pct"] / 100
    history = History(pd.DataFrame({"return": returns, "variance": returns**2}), Estimator(kind="close"), 1)
    # The benchmark starts its recursion at the variance of the whole sample.
    table = pd.DataFrame(Garch(presample="mean").coefficients(history, robust))
    return table.set_index("parameter").mul(TO_PERCENT, axis=0)


def main(data: Path) -> int:
    ours = coefficients(data, robust=False)
    robust_errors = coefficients(data, robust=True)[["standard_error"]]
    table = pd.concat({"published": PUBLISHED, "volgrid": ours, "robust": robust_errors}, axis=1)
    print(table.to_string(float_format="{:.6g}".format))
    largest_difference = (ours / PUBLISHED - 1).abs().to_numpy().max()
    print(f"The largest difference is {largest_difference:.2%}.")
    return 0 if largest_difference <= RELATIVE_TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))

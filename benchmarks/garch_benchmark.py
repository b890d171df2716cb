"""volgrid's GARCH(1,1) beside the benchmark of Fiorentini, Calzolari and Panattoni (1996).

    python benchmarks/garch_benchmark.py DATA_DIR

DATA_DIR/realized/dem_gbp.csv holds the set dmbp of the R package rugarch, with the returns in `return_pct`.
The exit status is 1 if an estimate or a standard error is off by more than 1%.
"""

import sys
from pathlib import Path

import pandas as pd

from volgrid.data.estimators import Estimator
from volgrid.models.base import History
from volgrid.models.garch.standard_garch import Garch

# For returns in percent. The standard errors are those of the Hessian.
PUBLISHED = pd.DataFrame(
    {
        "estimate": [-0.00619041, 0.0107613, 0.153134, 0.805974],
        "standard_error": [0.00846212, 0.00285271, 0.0265228, 0.0335527],
    },
    ["mu", "omega", "alpha", "beta"],
)
TO_PERCENT = [100, 100**2, 1, 1]


def main(data_dir: Path) -> int:
    returns = pd.read_csv(data_dir / "realized/dem_gbp.csv")["return_pct"] / 100
    history = History(pd.DataFrame({"return": returns, "variance": returns**2}), Estimator(kind="close"), 1)
    hessian, robust = (
        pd.DataFrame(Garch(presample="mean").coefficients(history, robust))
        .set_index("parameter")
        .mul(TO_PERCENT, axis=0)
        for robust in (False, True)
    )
    table = pd.concat({"published": PUBLISHED, "volgrid": hessian, "robust": robust[["standard_error"]]}, axis=1)
    print(table.to_string(float_format="{:.6g}".format))
    worst = (hessian / PUBLISHED - 1).abs().to_numpy().max()
    print(f"The largest difference is {worst:.2%}.")
    return int(not worst <= 0.01)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))

"""The GARCH family's likelihoods beside arch's, at the panel's refits: python benchmarks/likelihoods.py DATA [KIND...]

arch fits each window from its own first guess, on returns in units of their standard deviation. That is slow, so its
likelihoods are kept in results/likelihoods/, and most kinds are compared at only a share of the refits.
"""

import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from arch import arch_model

from volgrid.api.arguments import prepare
from volgrid.data.estimators import Estimator
from volgrid.engine.harness import continue_walk
from volgrid.engine.walk import WindowSpec
from volgrid.models.likelihood_search import LinearConstraints
from volgrid.models.registry import KINDS

FOLDER = Path("results/likelihoods")
TOLERANCE = 0.01
# Each kind's settings in arch, and one in how many refits is compared.
ARCH = {
    "garch": ({}, 1),
    "gjr_garch": ({"o": 1, "dist": "t"}, 3),
    "egarch": ({"vol": "EGARCH", "o": 1}, 11),
    "aparch": ({"vol": "APARCH", "o": 1}, 7),
    "figarch": ({"vol": "FIGARCH"}, 7),
}


def our_fits(kind: str, series: pd.DataFrame) -> pd.DataFrame:
    """The fit in force after each refit, by the last row of its window."""
    saved = continue_walk(KINDS[kind](), series, Estimator(kind="close"), WindowSpec(), None)
    estimates = [pickle.loads(fit).state.estimate for fit in saved.fits.values()]
    rows = [{"ours": own.log_likelihood, **{f"our_{k}": v for k, v in own.standard.items()}} for own in estimates]
    table = pd.DataFrame(rows, pd.Index(saved.fits, name="row"))
    return table.assign(converged=[record.converged for record in saved.walk.records])


def arch_fit(kind: str, returns: np.ndarray) -> dict[str, float]:
    model = arch_model(returns / returns.std(), rescale=False, **ARCH[kind][0])
    with warnings.catch_warnings(action="ignore"):
        result = model.fit(disp="off", show_warning=False)
    return {"arch": result.loglikelihood - len(returns) * np.log(returns.std()), **result.params}


def compared(kind: str, series: dict[str, pd.DataFrame]) -> pd.DataFrame:
    ours = pd.concat({name: our_fits(kind, own) for name, own in series.items()}, names=["asset"])
    if not (path := FOLDER / f"{kind}.parquet").exists():
        refits = ours.index[:: ARCH[kind][1]]
        fits = [arch_fit(kind, series[name]["return"].to_numpy()[: row + 1]) for name, row in refits]
        pd.DataFrame(fits, refits).to_parquet(path)
    theirs, model = pd.read_parquet(path), KINDS[kind]
    limits, equation = (
        LinearConstraints.of(model.bounds, model.sums),
        theirs.iloc[:, 2 : 2 + len(model.bounds)].to_numpy(),
    )
    table = theirs.assign(outside=(equation @ limits.matrix.T > limits.upper_limits + 1e-6).any(axis=1)).join(ours)
    return table.assign(short=table["arch"] - table["ours"])


def panel_series(data: str) -> dict[str, pd.DataFrame]:
    panel = prepare(Path(data, "panel.parquet"), {"estimators": ["close"]}).data
    series = {name: panel.series(name, "close") for name, asset in panel.assets.items() if "close" in asset.series}
    return {name: own for name, own in series.items() if len(own) >= WindowSpec().min_train}


def main(data: str, *kinds: str) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    series = panel_series(data)
    for kind in kinds or ARCH:
        table = compared(kind, series)
        below, above = table[table["short"] > TOLERANCE], (table["short"] < -TOLERANCE).mean()
        print(f"{kind}: {len(table):,} refits, {1 - len(below) / len(table):.3%} as good as arch, {above:.2%} better")
        print(f"  {len(below)} lower, of which arch is outside the limits at {below['outside'].sum()}")
        print(f"  {(~table['converged']).sum()} did not converge")
        if len(below := below[~below["outside"]]):
            print(below.nlargest(10, "short").to_string(float_format="{:.4g}".format), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Compare the GARCH family's maximised log-likelihoods with arch's: python benchmarks/likelihoods.py DATA [KIND...]

volgrid walks through each asset of DATA/panel.parquet, and arch fits the same training windows from its own first
guess. That is slow, so arch's fits are kept in results/likelihoods/, and most kinds are compared at only a share of
the refits. docs/replication.md shows the results.
"""

import pickle
import sys
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from arch import arch_model

from volgrid.api.arguments import prepare
from volgrid.data.estimators import Estimator
from volgrid.engine.harness import continue_walk
from volgrid.engine.walk import WindowSpec
from volgrid.models.garch.returns_model import ReturnsModel
from volgrid.models.likelihood_search import LinearConstraints
from volgrid.models.registry import KINDS

FOLDER = Path("results/likelihoods")
# Two log-likelihoods count as equal within this.
LIKELIHOOD_TOLERANCE = 0.01
# arch's parameters count as outside volgrid's limits if they exceed one by more than this.
LIMIT_TOLERANCE = 1e-6


class ArchEquivalent(NamedTuple):
    """The arguments of `arch_model` for one of volgrid's kinds. One refit in `every` is compared."""

    arguments: dict[str, Any]
    every: int


ARCH_EQUIVALENTS = {
    "garch": ArchEquivalent({}, every=1),
    "gjr_garch": ArchEquivalent({"o": 1, "dist": "t"}, every=3),
    "egarch": ArchEquivalent({"vol": "EGARCH", "o": 1}, every=11),
    "aparch": ArchEquivalent({"vol": "APARCH", "o": 1}, every=7),
    "figarch": ArchEquivalent({"vol": "FIGARCH"}, every=7),
}


def volgrid_fits(model: ReturnsModel, series: pd.DataFrame) -> pd.DataFrame:
    """Return the log-likelihood and the parameters in force after each refit, by the last row of its window."""
    checkpoint = continue_walk(model, series, Estimator(kind="close"), WindowSpec(), None)
    estimates = [pickle.loads(fit).state.estimate for fit in checkpoint.fits.values()]
    rows = [
        {
            "ours": estimate.log_likelihood,
            **{f"our_{name}": value for name, value in estimate.standardised_params.items()},
        }
        for estimate in estimates
    ]
    table = pd.DataFrame(rows, pd.Index(checkpoint.fits, name="row"))
    return table.assign(converged=[record.converged for record in checkpoint.walk.records])


def arch_fit(kind: str, returns: np.ndarray) -> dict[str, float]:
    """Fit returns in units of their standard deviation, as volgrid does. The log-likelihood is of the raw returns."""
    model = arch_model(returns / returns.std(), rescale=False, **ARCH_EQUIVALENTS[kind].arguments)
    with warnings.catch_warnings(action="ignore"):
        result = model.fit(disp="off", show_warning=False)
    return {"arch": result.loglikelihood - len(returns) * np.log(returns.std()), **result.params}


def compare_fits(kind: str, series_by_asset: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return both tools' fits, with a row for each compared refit.

    `short` is arch's log-likelihood less volgrid's. `outside` marks where arch's parameters break volgrid's limits.
    """
    model = KINDS[kind]()
    assert isinstance(model, ReturnsModel)
    ours = pd.concat({asset: volgrid_fits(model, series) for asset, series in series_by_asset.items()}, names=["asset"])
    path = FOLDER / f"{kind}.parquet"
    if not path.exists():
        refits = ours.index[:: ARCH_EQUIVALENTS[kind].every]
        fits = [arch_fit(kind, series_by_asset[asset]["return"].to_numpy()[: row + 1]) for asset, row in refits]
        pd.DataFrame(fits, refits).to_parquet(path)
    arch_fits = pd.read_parquet(path)
    # After the log-likelihood and the mean come the variance equation's parameters, in the same order as volgrid's.
    parameters = arch_fits.iloc[:, 2 : 2 + len(model.bounds)].to_numpy()
    limits = LinearConstraints.of(model.bounds, model.sums)
    is_outside = (parameters @ limits.matrix.T > limits.upper_limits + LIMIT_TOLERANCE).any(axis=1)
    return arch_fits.assign(outside=is_outside).join(ours).eval("short = arch - ours")


def main(data_folder: str, *kinds: str) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    panel = prepare(Path(data_folder, "panel.parquet"), {"estimators": ["close"]}).data
    series_by_asset = {
        asset: panel.series(asset, "close")
        for asset, facts in panel.assets.items()
        if "close" in facts.series and facts.series["close"].periods >= WindowSpec().min_train
    }
    for kind in kinds or ARCH_EQUIVALENTS:
        table = compare_fits(kind, series_by_asset)
        lower = table[table["short"] > LIKELIHOOD_TOLERANCE]
        share_higher = (table["short"] < -LIKELIHOOD_TOLERANCE).mean()
        print(
            f"{kind}: {len(table):,} refits, {1 - len(lower) / len(table):.3%} as good as arch, "
            f"{share_higher:.2%} better\n"
            f"  {len(lower)} lower, of which arch is outside the limits at {lower['outside'].sum()}\n"
            f"  {(~table['converged']).sum()} did not converge"
        )
        missed_optima = lower[~lower["outside"]]
        if len(missed_optima):
            print(missed_optima.nlargest(10, "short").to_string(float_format="{:.4g}".format), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""volgrid audit"""

import pandas as pd

from volgrid.commands.shared import console
from volgrid.data.periods import load_periods
from volgrid.data.series import check_history, variance_series
from volgrid.errors import VolgridError, about
from volgrid.models.base import Model
from volgrid.models.lookahead import find_lookahead
from volgrid.pipeline.planning import needed_columns
from volgrid.pipeline.session import fetch_prices
from volgrid.study import Study


def audit(study: Study) -> None:
    fetch_prices(study)
    assets, min_train = {}, study.settings.min_train
    for name, asset in study.assets.items():
        with about(f"asset {name}"):
            assets[name], _ = load_periods(asset)
            for estimator in study.estimators.values():
                check_history(variance_series(assets[name], estimator), min_train, min_train + 3)
    failed = []
    for name, entrant in study.models.items():
        if entrant.kind == "imported":
            console.print(f"{name}: not tested, since imported forecasts cannot be made again")
            continue
        fault = _first_fault(entrant.model.members()[0], assets, study)
        console.print(f"{name}: {fault or 'no look-ahead found'}")
        failed += [name] if fault else []
    if failed:
        raise VolgridError(f"the look-ahead test failed for {', '.join(failed)}")


def _first_fault(model: Model, assets: dict[str, pd.DataFrame], study: Study) -> str | None:
    for asset, periods in assets.items():
        for name, estimator in study.estimators.items():
            try:
                needed_columns(model, variance_series(periods, estimator))
                fault = find_lookahead(model, periods, estimator, study.settings.protocol)
            except Exception as error:  # A user's model can raise anything, and one that needs the future often does.
                fault = f"fails, perhaps because it peeks past the last period ({type(error).__name__}: {error})"
            if fault:
                return f"{fault} (on {asset}, {name})"
    return None

"""volgrid audit"""

from collections.abc import Sequence

from volgrid.api.files import Files
from volgrid.api.inputs import Prepared, Refused, prepare_entry
from volgrid.api.walks import reason_of
from volgrid.commands.shared import console
from volgrid.data.series import check_history
from volgrid.engine.entrants import Entrant
from volgrid.engine.lookahead import Other, find_lookahead
from volgrid.errors import VolgridError
from volgrid.pipeline.session import fetch_prices
from volgrid.study import Study

# A panel model is tested on the first two of this many assets.
PANEL_ASSETS = 8


def audit(study: Study) -> None:
    for failure in fetch_prices(study).values():
        raise failure
    files, usable = Files(), []
    for asset in (asset for entry in study.assets.values() for asset in prepare_entry(entry, study, files)):
        if reason := _why_untestable(asset, study):
            console.print(f"{asset.name}: left out, since {reason}")
        elif isinstance(asset, Prepared):
            usable.append(asset)
    if not usable:
        raise VolgridError("no asset can be tested")
    failed = []
    for name, entrant in study.models.items():
        if entrant.kind == "imported":
            console.print(f"{name}: not tested, since imported forecasts cannot be made again")
            continue
        fault = _first_fault(entrant, usable, study)
        console.print(f"{name}: {fault or 'no look-ahead found'}")
        failed += [name] if fault else []
    if failed:
        raise VolgridError(f"the look-ahead test failed for {', '.join(failed)}")


def _why_untestable(asset: Prepared | Refused, study: Study) -> str:
    if isinstance(asset, Refused):
        return asset.reason
    try:
        for series in asset.series.values():
            check_history(series, study.settings.min_train, study.settings.min_train + 3)
    except VolgridError as error:
        return str(error)
    return next(iter(asset.faults.values()), "")


def _first_fault(entrant: Entrant, assets: Sequence[Prepared], study: Study) -> str | None:
    tested = entrant.parts[0].entrant if entrant.parts and entrant.mixing == "seeds" else entrant
    is_panel = any(leaf.is_panel for leaf in tested.leaves)
    assets = assets[:PANEL_ASSETS] if is_panel else assets
    for asset in assets[:2] if is_panel else assets:
        market = asset.facts.market
        others = {
            o.name: Other(o.periods, market is not None and o.facts.market == market)
            for o in assets
            if is_panel and o is not asset
        }
        for name, estimator in study.estimators.items():
            try:
                fault = find_lookahead(tested, asset.periods, estimator, study.settings.protocol, others)
            except Exception as error:  # A user's model can raise anything, and one that needs the future often does.
                fault = f"fails, perhaps because it peeks past the last period ({reason_of(error)})"
            if fault:
                return f"{fault} (on {asset.name}, {name})"
    return None

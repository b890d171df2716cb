"""volgrid audit"""

from collections.abc import Sequence

from volgrid.cli.terminal import console
from volgrid.core.errors import VolgridError, notice_of
from volgrid.data.series import why_unusable
from volgrid.engine.lookahead_audit import OtherAsset, find_lookahead
from volgrid.engine.model_spec import ModelSpec
from volgrid.pipeline.reading import fetch_prices
from volgrid.run.loading import Dataset, load_data
from volgrid.run.sources import Files
from volgrid.study.definition import Study

# A panel model is tested on the first two of this many assets.
PANEL_ASSETS = 8


def audit(study: Study) -> None:
    for failure in fetch_prices(study).values():
        raise failure
    data = load_data(study, Files())
    reasons = {name: _why_untestable(study, data, name) for name in [*data.refused, *data.assets]}
    for name, reason in reasons.items():
        if reason:
            console.print(f"{name}: left out, since {reason}")
    usable = [name for name, reason in reasons.items() if not reason]
    if not usable:
        raise VolgridError("no asset can be tested")
    failed = []
    for name, spec in study.models.items():
        if spec.file:
            console.print(f"{name}: not tested, since imported forecasts cannot be made again")
            continue
        fault = _first_fault(spec, usable, study, data)
        console.print(f"{name}: {fault or 'no look-ahead found'}")
        failed += [name] if fault else []
    if failed:
        raise VolgridError(f"the look-ahead test failed for {', '.join(failed)}")


def _why_untestable(study: Study, data: Dataset, asset: str) -> str:
    if asset in data.refused:
        return data.refused[asset].reason
    facts, least = data.assets[asset], study.settings.min_train
    reasons = [why_unusable(data.series(asset, estimator), least, 3) for estimator in facts.series]
    return str(next(filter(None, [*reasons, *facts.faults.values()]), ""))


def _first_fault(spec: ModelSpec, assets: Sequence[str], study: Study, data: Dataset) -> str | None:
    tested = spec.parts[0][1] if spec.mixing and spec.mixing.rule == "seeds" else spec
    is_panel = any(leaf.is_panel for leaf in tested.leaves)
    for asset in assets[:2] if is_panel else assets:
        market = data.assets[asset].closing_group
        others = {
            other: OtherAsset(data.periods(other), market is not None and data.assets[other].closing_group == market)
            for other in assets[:PANEL_ASSETS]
            if is_panel and other != asset
        }
        for name, estimator in study.estimators.items():
            try:
                fault = find_lookahead(tested, data.periods(asset), estimator, study.settings.window_spec, others)
            except Exception as error:  # A user's model can raise anything, and one that needs the future often does.
                fault = f"fails, perhaps because it peeks past the last period ({notice_of(error)})"
            if fault:
                return f"{fault} (on {asset}, {name})"
    return None

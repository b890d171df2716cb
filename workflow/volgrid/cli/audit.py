"""The command `volgrid audit`: test each of a study's models for look-ahead, on the study's own prices.

A model looks ahead if changing or removing data after a forecast's origin changes that forecast.
`engine/lookahead_audit.py` runs the test on one series; this module chooses the series and prints the results.
"""

from collections.abc import Sequence

from volgrid.cli.terminal import console
from volgrid.core.errors import VolgridError, failure_notice
from volgrid.data.series import why_unusable
from volgrid.engine.lookahead_audit import OtherAsset, find_lookahead
from volgrid.engine.model_spec import ModelSpec
from volgrid.pipeline.stored_prices import fetch_prices
from volgrid.run.dataset import Dataset
from volgrid.run.loading import load_data
from volgrid.run.source_files import SourceFiles
from volgrid.study.definition import Study

# A model of many assets is slow to test, so it sees only the study's first few assets, and is tested on fewer still.
PANEL_ASSETS_SEEN = 8
PANEL_ASSETS_TESTED = 2
# The test needs so many periods beyond the first training window.
MIN_TEST_PERIODS = 3


def audit(study: Study) -> None:
    for failure in fetch_prices(study).values():
        raise failure
    data = load_data(study, SourceFiles())
    reasons = {name: _why_untestable(study, data, name) for name in [*data.refused, *data.assets]}
    for name, reason in reasons.items():
        if reason:
            console.print(f"{name}: left out, since {reason}")
    usable = [name for name, reason in reasons.items() if not reason]
    if not usable:
        raise VolgridError("no asset can be tested")
    failed = []
    for name, spec in study.models.items():
        if spec.is_imported:
            console.print(f"{name}: not tested, since imported forecasts cannot be made again")
            continue
        fault = _first_fault(spec, usable, study, data)
        console.print(f"{name}: {fault or 'no look-ahead found'}")
        if fault:
            failed.append(name)
    if failed:
        raise VolgridError(f"the look-ahead test failed for {', '.join(failed)}")


def _why_untestable(study: Study, data: Dataset, asset: str) -> str:
    """Give the first reason that an asset cannot be used in the test, or an empty string."""
    if asset in data.refused:
        return data.refused[asset].reason
    facts = data.assets[asset]
    reasons = [
        why_unusable(data.series(asset, estimator), study.settings.min_train, MIN_TEST_PERIODS)
        for estimator in facts.series
    ]
    return str(next(filter(None, [*reasons, *facts.faults.values()]), ""))


def _first_fault(spec: ModelSpec, assets: Sequence[str], study: Study, data: Dataset) -> str | None:
    """Describe the first look-ahead that the model shows on any asset and estimator, or return None."""
    # Of a model that averages several random seeds, testing one seed is enough.
    tested = spec.parts[0][1] if spec.mixing and spec.mixing.rule == "seeds" else spec
    is_panel = any(leaf.is_panel for leaf in tested.leaves)
    for asset in assets[:PANEL_ASSETS_TESTED] if is_panel else assets:
        market = data.assets[asset].closing_group
        # Each other asset goes with whether it closes at the same time as the tested one.
        others = {
            other: OtherAsset(data.periods(other), market is not None and data.assets[other].closing_group == market)
            for other in assets[:PANEL_ASSETS_SEEN]
            if is_panel and other != asset
        }
        for name, estimator in study.estimators.items():
            try:
                fault = find_lookahead(tested, data.periods(asset), estimator, study.settings.window_spec, others)
            except Exception as error:  # A user's model can raise anything, and one that needs the future often does.
                fault = f"fails, perhaps because it peeks past the last period ({failure_notice(error)})"
            if fault:
                return f"{fault} (on {asset}, {name})"
    return None

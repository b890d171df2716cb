"""Build the proxy history of a newly listed asset: rescaled forecasts and returns of older assets, its proxies.

A panel model can forecast an asset soon after it lists, but an interval, a VaR and an ES need hundreds of past errors.
So stretches of the earlier forecasts and returns of the assets nearest in volatility are rescaled, and laid end to end
before the new asset's first origin. They use only what was known at that origin. `walks` holds each asset's
walk-forward forecasts. `panel_harness`, `panel_training` and the rule `build_proxy_history` call this.

This concerns one asset's own errors, whose dates do not matter. It is not `portfolio.risk.proxy_backfill`, which fills
in a holding's missing returns on the real dates, so that they move jointly with the rest of a portfolio.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.engine.walk import ProxyHistory, Walk
from volgrid.models.base import History, estimator_ratio
from volgrid.models.panel import Panel

# The longest proxy history, about four years of trading days. The proxies supply equal parts of it.
PROXY_HISTORY_PERIODS = 1000
# With more proxies, no single asset's luck decides the tails, but the further proxies are less like the new asset.
MAX_PROXIES = 8
# A proxy must have made enough forecasts to fill its part.
MIN_PROXY_FORECASTS = PROXY_HISTORY_PERIODS // MAX_PROXIES
# The correction for the estimator comes from the new asset's few periods, so it is kept within this factor of 1.
MAX_ESTIMATOR_CORRECTION = 3.0


def with_proxy_histories(walks: Mapping[str, Walk], new_assets: Sequence[str], panel: Panel) -> dict[str, Walk]:
    """Return all walks, with a proxy history added for each of the `new_assets` that has proxies."""
    histories = dict(proxy_histories(walks, new_assets, panel))
    return {asset: replace(walk, proxy_history=histories.get(asset)) for asset, walk in walks.items()}


def proxy_histories(
    walks: Mapping[str, Walk], new_assets: Sequence[str], panel: Panel
) -> Iterator[tuple[str, ProxyHistory]]:
    """Yield each of the `new_assets` that has proxies, with its proxy history.

    The proxies are the assets with the least |log(m / f)|. Here f is the new asset's first one-step forecast, and m
    is the mean of the other asset's latest path at that time. Both assets need returns.
    This keeps one walk in memory at a time, so `walks` may load them on demand.
    """
    new_assets = [asset for asset in new_assets if asset in walks and "return" in panel[asset].columns]
    if not new_assets:
        return
    first_rows = {}
    first_forecasts = {}
    for asset in new_assets:
        paths = walks[asset].paths
        first_rows[asset] = len(panel.times[asset]) - len(paths)
        first_forecasts[asset] = paths[0, 0]
    first_times = np.array([panel.times[asset][row] for asset, row in first_rows.items()])
    first_variances = np.array(list(first_forecasts.values()))

    candidates = [asset for asset in panel if asset in walks]
    # The distance of a candidate from a new asset stays infinite if it cannot be that asset's proxy.
    distances = np.full((len(candidates), len(new_assets)), np.inf)
    for index, candidate in enumerate(candidates):
        paths = walks[candidate].paths
        rows_known = panel.publication_times(candidate).searchsorted(first_times, side="right")
        paths_known = rows_known - (len(panel.times[candidate]) - len(paths))
        is_eligible = (paths_known >= MIN_PROXY_FORECASTS) & ("return" in panel[candidate].columns)
        latest_means = paths[paths_known[is_eligible] - 1].mean(axis=1)
        distances[index, is_eligible] = np.abs(np.log(latest_means / first_variances[is_eligible]))

    for asset, distance in zip(new_assets, distances.T, strict=True):
        nearest = np.argsort(distance, kind="stable")[:MAX_PROXIES]
        if proxies := [candidates[index] for index in nearest if np.isfinite(distance[index])]:
            yield asset, _splice(asset, first_rows[asset], first_forecasts[asset], proxies, walks, panel)


def _splice(
    asset: str, first_row: int, end_variance: float, proxies: Sequence[str], walks: Mapping[str, Walk], panel: Panel
) -> ProxyHistory:
    """Join each proxy's last stretch before the asset's first origin, with the nearest proxy at the end.

    The last stretch is scaled to end at `end_variance`, the asset's first one-step forecast. Each other stretch is
    scaled to end at the forecast with which the next begins. Returns are scaled by the square root of that factor,
    which keeps their ratio to forecast volatility, and are also corrected for the estimator.
    """
    paths: list[Floats] = []
    returns: list[Floats] = []
    new_asset_periods = panel[asset][: first_row + 1]
    for proxy in proxies:
        all_paths = walks[proxy].paths
        rows_known = panel.published_row_count(proxy, panel.times[asset][first_row])
        paths_known = rows_known - (len(panel.times[proxy]) - len(all_paths))
        stretch = all_paths[:paths_known][-(PROXY_HISTORY_PERIODS // len(proxies)) :]
        proxy_periods = panel[proxy][rows_known - len(stretch) : rows_known]
        corrected_returns = proxy_periods.returns * np.sqrt(_estimator_correction(new_asset_periods, proxy_periods))
        scale = end_variance / stretch[-1, 0]
        paths.insert(0, stretch * scale)
        returns.insert(0, corrected_returns * np.sqrt(scale))
        end_variance = paths[0][0, 0]
    return ProxyHistory(np.concatenate(paths), np.concatenate(returns))


def _estimator_correction(new_asset: History, proxy: History) -> float:
    """Return the new asset's ratio of squared returns to the estimator, divided by the proxy's.

    The ratio differs between assets: a daily range misses a stock's overnight gaps, but nothing of a currency's moves.
    """
    with np.errstate(all="ignore"):
        ratio = np.nan_to_num(np.divide(estimator_ratio(proxy), estimator_ratio(new_asset)), nan=1.0)
    return float(np.clip(ratio, 1 / MAX_ESTIMATOR_CORRECTION, MAX_ESTIMATOR_CORRECTION))

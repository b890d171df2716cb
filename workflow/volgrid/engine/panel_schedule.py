"""When a panel model (one of many assets) is refitted, and which rows of each asset a refit sees and forecasts from.

Assets have different calendars and lengths, so a panel model is refitted on calendar dates, and not after a count of
periods. `panel_harness` and `panel_training` both step through the `Stage`s that this module makes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volgrid.core.arrays import Ints
from volgrid.core.errors import TOO_SHORT, Notice, VolgridError
from volgrid.core.times import Times
from volgrid.engine.checkpoints import count_matching_rows
from volgrid.engine.walk import WindowSpec
from volgrid.models.panel import Panel, PanelModel

# A time after all data.
NEVER = np.datetime64("9999-01-01", "us")
# A function that takes the number of an asset's origins, and returns how many of the last origins are needed.
OriginsNeeded = Callable[[int], int]


@dataclass(frozen=True)
class PanelSchedule:
    """The refits and origins of a panel model.

    Attributes
    ----------
    dates
        The date of each refit.
    first_rows
        The row of each asset's first origin. It lies past the end of an asset that has no origin.
    short_history_assets
        The assets whose forecasts begin before they have `min_train` periods, or as soon as the model allows. They
        have few past errors, so they get a proxy history: the rescaled forecasts and returns of older assets.
    """

    dates: Times
    first_rows: dict[str, int]
    short_history_assets: list[str]


def panel_schedule(
    model: PanelModel, panel: Panel, window_spec: WindowSpec, needed: OriginsNeeded | None = None
) -> PanelSchedule:
    """Return the schedule of a panel model.

    With `needed`, the early origins and their refits are skipped. That is not done while an asset with a short history
    needs all its origins, since its proxy history then comes from the other assets' early forecasts.
    """
    dates = _refit_dates(panel, window_spec.min_train, model.refit_months)
    min_periods = min(model.min_periods or window_spec.min_train, window_spec.min_train)
    first_rows = {
        asset: max(int(times.searchsorted(dates[0])), min_periods - 1) for asset, times in panel.times.items()
    }
    short_assets = [
        asset for asset in panel if first_rows[asset] < max(window_spec.min_train - 1, model.min_periods or 0)
    ]
    periods = {asset: len(times) for asset, times in panel.times.items()}
    origin_counts = {asset: periods[asset] - row for asset, row in first_rows.items() if row < periods[asset]}
    if not needed or any(
        needed(origin_counts[asset]) == origin_counts[asset] for asset in short_assets if asset in origin_counts
    ):
        return PanelSchedule(dates, first_rows, short_assets)
    late_rows = {asset: periods[asset] - needed(count) for asset, count in origin_counts.items()}
    first_time = min(panel.times[asset][row] for asset, row in late_rows.items())
    first_refit = dates.searchsorted(first_time, side="right") - 1
    return PanelSchedule(dates[first_refit:], first_rows | late_rows, short_history_assets=[])


def _refit_dates(panel: Panel, min_train: int, months: int) -> Times:
    """Return the time at which the first asset has `min_train` periods, and then the start of every so many months.

    Months are counted from January 1970, so yearly refits fall in January whenever the data begin.
    """
    ready_times = [times[min_train - 1] for times in panel.times.values() if len(times) >= min_train]
    if not ready_times:
        text = f"no asset has the {min_train:,} periods of min_train"
        raise VolgridError(Notice(TOO_SHORT, text, "supply more data or lower min_train"))
    last_time = max(times[-1] for times in panel.times.values())
    later_months = np.arange(min(ready_times).astype("datetime64[M]") + 1, last_time.astype("datetime64[M]") + 1)
    return np.array([min(ready_times), *later_months[later_months.astype(int) % months == 0]], dtype="datetime64[us]")


class Stage:
    """The part of a panel model's walk-forward run from one refit's date to a later refit's, or to the data's end.

    Attributes
    ----------
    refits, dates
        The numbers and the dates of the consecutive refits in the stage.
    starts
        The row of each asset at which the training window starts. It is 0 unless the window rolls.
    """

    def __init__(self, panel: Panel, schedule: PanelSchedule, refits: slice, window: int | None) -> None:
        self._panel = panel
        self._schedule = schedule
        self.refits = refits
        self.dates = schedule.dates[refits]
        self._known_rows = {asset: panel.published_row_count(asset, self.dates[0]) for asset in panel}
        self.starts = {asset: max(rows - window, 0) if window else 0 for asset, rows in self._known_rows.items()}

    @property
    def training_window(self) -> Panel:
        """The window of periods that every market knows on the first refit's date."""
        return self._panel.slice_rows(
            {asset: slice(self.starts[asset], self._known_rows[asset]) for asset in self._panel}
        )

    @cached_property
    def visible(self) -> Panel:
        """The periods from the start of the training window to the end of the stage."""
        end_time = np.append(self._schedule.dates, NEVER)[self.refits.stop]
        ends = {asset: int(times.searchsorted(end_time)) for asset, times in self._panel.times.items()}
        return self._panel.slice_rows({asset: slice(self.starts[asset], ends[asset]) for asset in self._panel})

    @cached_property
    def origins(self) -> dict[str, Ints]:
        """The rows of `visible` to forecast from, for each asset that has any."""
        origins = {}
        for asset, times in self.visible.times.items():
            first = max(times.searchsorted(self.dates[0]), self._schedule.first_rows[asset] - self.starts[asset])
            if first < len(times):
                origins[asset] = np.arange(first, len(times))
        return origins


def stages(panel: Panel, schedule: PanelSchedule, first_refit: int, window: int | None, merge: bool) -> Iterator[Stage]:
    """Yield one stage for each refit from number `first_refit` on.

    With `merge` and an expanding window, all those refits come in one stage, since their windows start at one row.
    """
    refit_count = len(schedule.dates)
    size = refit_count if merge and not window else 1
    for refit in range(first_refit, refit_count, size):
        yield Stage(panel, schedule, slice(refit, min(refit + size, refit_count)), window)


def first_change(earlier: Panel, panel: Panel) -> np.datetime64:
    """Return the earliest time at which two versions of a panel differ, or `NEVER`.

    An asset that was added, removed or moved to another market differs from its first period on.
    """
    change_times = [NEVER]
    for asset in {*earlier, *panel}:
        versions = [version[asset].columns for version in (earlier, panel) if asset in version]
        is_comparable = len(versions) == 2 and earlier.markets[asset] == panel.markets[asset]
        unchanged = count_matching_rows(*versions) if is_comparable else 0
        change_times += [columns["time"][unchanged] for columns in versions if unchanged < len(columns["time"])]
    return min(change_times)

"""When a model of many assets is refitted, and which rows each refit sees and forecasts from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volgrid.core.arrays import Ints
from volgrid.core.errors import TOO_SHORT, Notice, VolgridError
from volgrid.core.times import Times
from volgrid.engine.checkpoints import scale_free, unchanged_rows
from volgrid.engine.walk import WindowSpec
from volgrid.models.panel import Panel, PanelModel

NEVER = np.datetime64("9999-01-01", "us")
# Says how many of an asset's last origins are wanted, out of so many in all.
OriginsNeeded = Callable[[int], int]


@dataclass(frozen=True)
class PanelSchedule:
    """The date of each refit, and the row of each asset's first origin.

    The `young` assets begin before they have the periods that a model is usually trained on.
    """

    dates: Times
    first_rows: dict[str, int]
    young: list[str]


def panel_schedule(
    model: PanelModel, panel: Panel, window_spec: WindowSpec, needed: OriginsNeeded | None = None
) -> PanelSchedule:
    """With `needed`, early origins are skipped, unless a young asset still needs the other assets' past."""
    dates = refit_dates(panel, window_spec.min_train, model.refit_months)
    least = min(model.min_periods or window_spec.min_train, window_spec.min_train)
    first_rows = {asset: max(int(times.searchsorted(dates[0])), least - 1) for asset, times in panel.times.items()}
    young = [asset for asset in panel if first_rows[asset] < max(window_spec.min_train - 1, model.min_periods or 0)]
    periods = {asset: len(times) for asset, times in panel.times.items()}
    origins = {asset: periods[asset] - row for asset, row in first_rows.items() if row < periods[asset]}
    if not needed or any(needed(origins[asset]) == origins[asset] for asset in young if asset in origins):
        return PanelSchedule(dates, first_rows, young)
    late_rows = {asset: periods[asset] - needed(count) for asset, count in origins.items()}
    since = min(panel.times[asset][row] for asset, row in late_rows.items())
    return PanelSchedule(dates[dates.searchsorted(since, side="right") - 1 :], first_rows | late_rows, [])


def refit_dates(panel: Panel, min_train: int, months: int) -> Times:
    """The time at which the first asset has `min_train` periods, and then the start of every so many months."""
    ready = [times[min_train - 1] for times in panel.times.values() if len(times) >= min_train]
    if not ready:
        text = f"no asset has the {min_train:,} periods of min_train"
        raise VolgridError(Notice(TOO_SHORT, text, "supply more data or lower min_train"))
    last = max(times[-1] for times in panel.times.values())
    starts = np.arange(min(ready).astype("datetime64[M]") + 1, last.astype("datetime64[M]") + 1)
    return np.array([min(ready), *starts[starts.astype(int) % months == 0]], dtype="datetime64[us]")


class Stage:
    """The part of a walk that some consecutive `refits` serve, up to the date of the next refit."""

    def __init__(self, panel: Panel, schedule: PanelSchedule, refits: slice, window: int | None) -> None:
        self.panel, self.schedule, self.refits, self.dates = panel, schedule, refits, schedule.dates[refits]
        self._known_rows = {asset: panel.rows_passed(asset, self.dates[0]) for asset in panel}
        self.starts = {asset: max(rows - window, 0) if window else 0 for asset, rows in self._known_rows.items()}

    @property
    def known(self) -> Panel:
        """The window of periods that every market knows on the first refit's date."""
        return self.panel.cut({asset: slice(self.starts[asset], self._known_rows[asset]) for asset in self.panel})

    @cached_property
    def seen(self) -> Panel:
        """From the start of that window to the end of the stage."""
        end = np.append(self.schedule.dates, NEVER)[self.refits.stop]
        ends = {asset: int(times.searchsorted(end)) for asset, times in self.panel.times.items()}
        return self.panel.cut({asset: slice(self.starts[asset], ends[asset]) for asset in self.panel})

    @cached_property
    def origins(self) -> dict[str, Ints]:
        """The rows of `seen` to forecast from, for each asset that has any."""
        origins = {}
        for asset, times in self.seen.times.items():
            first = max(times.searchsorted(self.dates[0]), self.schedule.first_rows[asset] - self.starts[asset])
            if first < len(times):
                origins[asset] = np.arange(first, len(times))
        return origins


def stages(panel: Panel, schedule: PanelSchedule, first: int, window: int | None, joined: bool) -> Iterator[Stage]:
    """From refit number `first` on, with one refit each. If `joined`, an expanding window has them all in one."""
    count = len(schedule.dates)
    size = count if joined and not window else 1
    return (Stage(panel, schedule, slice(i, min(i + size, count)), window) for i in range(first, count, size))


def first_change(earlier: Panel, panel: Panel) -> np.datetime64:
    """The earliest time at which any asset's data differ, an asset that came or went included."""
    changes = [NEVER]
    for asset in {*earlier, *panel}:
        versions = [scale_free(version[asset].columns) for version in (earlier, panel) if asset in version]
        is_comparable = len(versions) == 2 and earlier.markets[asset] == panel.markets[asset]
        rows = unchanged_rows(*versions) if is_comparable else 0
        changes += [columns["time"][rows] for columns in versions if rows < len(columns["time"])]
    return min(changes)

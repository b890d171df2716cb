"""When a model is refitted during its walk-forward run on one series, and on which rows.

`volgrid.engine` builds the schedule. Only a model that defines `forecast_all` sees it. An origin is the last row that
a forecast may use.
"""

from dataclasses import dataclass

import numpy as np

from volgrid.core.arrays import Ints


@dataclass(frozen=True)
class Schedule:
    """The training windows and forecast origins of one run, as row numbers of the series.

    Attributes
    ----------
    starts, ends : ndarray of shape (refits,)
        Refit i is trained on the rows starts[i] to ends[i], both included. It makes the forecasts from origin ends[i]
        until the next refit.
    origins : ndarray of shape (origins,)
        Every row from which a forecast is made. They are consecutive, and the first is ends[0].
    """

    starts: Ints
    ends: Ints
    origins: Ints

    @property
    def refit_of_origin(self) -> Ints:
        """For each origin, the number of the refit that is in force."""
        return np.searchsorted(self.ends, self.origins, side="right") - 1

    def since(self, refit: int) -> "Schedule":
        """Return the rest of the schedule, from this refit on."""
        return Schedule(self.starts[refit:], self.ends[refit:], self.origins[self.ends[refit] - self.ends[0] :])

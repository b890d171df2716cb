"""The settings of an asset and of its predictors, as a user writes them under `assets` in a study file.

`Source`, the base class, says how to read the files. The settings here say how to clean the rows and turn them into
periods. The fields' descriptions are shown in the manual.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Annotated, Literal, Self

import pandas as pd
from pydantic import BeforeValidator, Field, PositiveFloat, PrivateAttr, model_validator

from volgrid.core.settings import EndTime, Name, StartTime, as_list
from volgrid.io.setting_offers import format_setting, to_yaml_value
from volgrid.io.source import Source

Units = Literal["variance", "percent_variance", "volatility", "percent_volatility"]


def _parse_duration(value: object) -> timedelta:
    """Read a duration such as "5min". A bare number is refused, since pandas would take it for nanoseconds."""
    if not isinstance(value, timedelta) and str(value)[-1:].isdigit():
        raise ValueError(f"give a unit, as in 5min or 1h (got {value})")
    duration = pd.Timedelta(value)
    if not pd.Timedelta(seconds=1) <= duration <= pd.Timedelta(days=1):
        raise ValueError(f"must lie between 1s and 24h (got {value})")
    return duration.to_pytimedelta()


Duration = Annotated[timedelta, BeforeValidator(_parse_duration)]
RowTimes = Annotated[tuple[StartTime, ...], BeforeValidator(as_list)]


class DatedSource(Source):
    """Files that must give one row for each time."""

    repeated_dates: Literal["first", "last"] | None = Field(
        default=None,
        description="Which of several different rows with one time counts, in the file's order. Default: stop.",
    )
    drop_rows: RowTimes = Field(default=(), description="The dates or times of rows to leave out.")
    keep_rows: RowTimes = Field(default=(), description="The dates or times of rows that look wrong but are right.")

    def offer(self, key: str, value: object) -> str:
        """Format a setting as YAML for a message, so that the user can paste it into the study file."""
        return format_setting(key, to_yaml_value(value))

    def offer_rows(self, key: Literal["drop_rows", "keep_rows"], rows: Iterable[datetime]) -> str:
        """Format a setting that adds `rows` to those already listed, which a pasted setting would otherwise lose."""
        return self.offer(key, sorted({*getattr(self, key), *rows}))


class Predictor(DatedSource):
    """Another series, which joins an asset as it was known at the end of each period."""

    name: Name = Field(description="The predictor's name. Its values are the file's `close` column.")
    lag: int | None = Field(
        default=None,
        ge=0,
        le=1000,
        description="Rows of delay. 0 says that it closes together with the asset. "
        "Default: a value counts from the date after its own day or week, or after the next month or quarter.",
    )
    market: str | None = Field(
        default=None, description="Its market. If that is the asset's too, `lag` is 0 by default."
    )
    log: bool = Field(
        default=True, description="Use the logarithm. Set false for a series that can be zero or negative."
    )


class Asset(DatedSource):
    """One price series."""

    name: Name = Field(description="The asset's name in tables and file names.")
    ticker: str | None = Field(default=None, description="A Yahoo ticker, downloaded to `path` if that file is absent.")
    sample: Literal["sp500", "nasdaq"] | None = Field(
        default=None, description="Prices that ship inside the arch package."
    )
    market: str | None = Field(
        default=None,
        description="The exchange whose calendar applies: `us`, or a code such as `XTKS`. Any other text is a label. "
        "Assets with the same market close together.",
    )
    start: StartTime | None = Field(default=None, description="The first date to use.")
    end: EndTime | None = Field(default=None, description="The last date to use.")
    splits: dict[StartTime, PositiveFloat] = Field(
        default={}, description="New shares per old share, by the first date at the new price. 1 confirms a real move."
    )
    has_splits: bool = Field(
        default=True, description="False says that the asset never splits, so that a crash is no split."
    )
    close_from_next_open: bool = Field(
        default=False,
        description="Take each close from the next row's open, for bars whose close repeats their own open.",
    )
    drop_weekends: bool = Field(
        default=False, description="Leave out the rows of Saturdays and Sundays in a daily file."
    )
    drop_repeats: bool = Field(
        default=False, description="Leave out rows that repeat the one before, as weekly prices do on daily rows."
    )
    roll: Literal["volume", "expiry"] = Field(
        default="volume",
        description="Which futures contract to follow: the previous day's most traded, or the next to expire.",
    )
    roll_days: int = Field(
        default=5,
        ge=0,
        le=3650,
        description="A contract is left once it has fewer calendar days than this to its expiry.",
    )
    period: Literal["day", "hour"] = Field(
        default="day", description="The period into which intraday bars are gathered."
    )
    sampling: Duration = Field(default=timedelta(minutes=5), description="The interval of the intraday returns.")
    session: str | None = Field(
        default=None,
        pattern=r"^([01]?\d|2[0-3]):[0-5]\d-([01]?\d|2[0-4]):[0-5]\d$",
        description="Trading hours, such as `09:30-16:00` or `17:00-16:00`. Default: the calendar day, "
        "or the day between the market's own breaks if it trades through midnight.",
    )
    session_timezone: str | None = Field(
        default=None, description="The zone of `session` and of days. Default: `timezone`."
    )
    session_break: Duration = Field(
        default=timedelta(minutes=30), description="A time without bars this long is a break."
    )
    min_coverage: float = Field(
        default=0.5, ge=0, le=1, description="The share of the usual bars that a period must have."
    )
    realized_units: Units | None = Field(
        default=None,
        description="The units of a realized measure, per period. Default: `variance`, if plausible. "
        "If no column or file is named for the measure, it says that the closes are one.",
    )
    return_units: Literal["log", "percent_log", "simple", "percent_simple"] | None = Field(
        default=None,
        description="The units of a `return` column. Required, unless its header says them. "
        "Without such a column, it says that the closes are returns.",
    )
    periods_per_year: PositiveFloat | None = Field(
        default=None, description="For annualising. Default: from the calendar."
    )
    predictors: tuple[Predictor, ...] = Field(default=(), description="Other series, for the models that use them.")

    # If this asset is one of many symbols in a file, this holds the study file's `overrides`: settings by symbol.
    _overrides: Mapping[str, Mapping[str, object]] | None = PrivateAttr(None)

    @property
    def source_symbol(self) -> str:
        """The symbol as the file or Yahoo spells it, such as "^GSPC", which need not be a valid asset name."""
        return self.symbol or self.ticker or self.name

    @property
    def has_measure_files(self) -> bool:
        """Whether realized measures come in separate files. Only a study file's subclass of `Asset` allows that."""
        return False

    def offer(self, key: str, value: object) -> str:
        """Format a setting that applies to this asset alone, ready to paste.

        For one symbol among many in a file, the result is the whole setting `overrides`, with the new value added.
        """
        if self._overrides is None or self.symbol is None:
            return super().offer(key, value)
        symbol_settings = {**self._overrides.get(self.symbol, {}), key: value}
        return format_setting("overrides", to_yaml_value({**self._overrides, self.symbol: symbol_settings}))

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.start and self.end and self.start > self.end:
            raise ValueError("start comes after end")
        if self.sample and (self.path or self.ticker):
            raise ValueError("give either sample, or path and ticker")
        if self.ticker and len(self.path) > 1:
            raise ValueError("a ticker is downloaded to one file, but path lists several")
        if self.period == "hour" and timedelta(hours=1) % self.sampling:
            raise ValueError("sampling must divide an hour")
        if len({predictor.name for predictor in self.predictors}) < len(self.predictors):
            raise ValueError("two predictors have the same name")
        return self

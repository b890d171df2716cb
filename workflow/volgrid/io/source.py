"""The user's settings that say how to read a file.

`Reading` applies to any table, holdings included. `Source` adds the path and the symbol, and is the base of the
settings of assets, predictors and event calendars. Field descriptions and class docstrings are shown to users.
"""

import codecs
import re
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal
from zoneinfo import available_timezones

from pydantic import BeforeValidator, Field, PositiveInt, field_validator, model_validator

from volgrid.core.settings import Settings, as_list, unknown_name_message
from volgrid.io.column_names import ROLES
from volgrid.io.setting_offers import format_setting

# A user may write one path, or a list of them.
Paths = Annotated[tuple[str, ...], BeforeValidator(as_list)]


class Reading(Settings):
    """The settings that settle what a file leaves ambiguous. `roles` are what its columns can be."""

    roles: ClassVar[tuple[str, ...]] = ROLES

    columns: dict[str, str | PositiveInt] = Field(
        default={},
        description="The header or position (from 1) of each column, as in `{close: Last}`, or the roles in order.",
    )
    ignore_columns: Annotated[tuple[PositiveInt | str, ...], BeforeValidator(as_list)] = Field(
        default=(), description="Columns to leave unread, by header, position or role."
    )
    date_format: str | None = Field(default=None, description="A `strptime` format, such as `%d/%m/%Y`.")
    decimal: Literal[".", ","] | None = Field(default=None, description="The decimal mark.")
    encoding: str = Field(default="utf-8", description="The text encoding, such as `cp1252` or `utf-16`.")
    timezone: str | None = Field(default=None, description="The zone of the file's times, such as `America/New_York`.")
    sheet: str | PositiveInt | None = Field(default=None, description="The workbook's sheet, or the file inside a zip.")

    @model_validator(mode="before")
    @classmethod
    def _expand_role_list(cls, values: Any) -> Any:
        """Turn `columns` given as roles in order, such as `[time, _, close]`, into positions. A `_` is ignored."""
        columns = values.get("columns") if isinstance(values, dict) else None
        if isinstance(columns, str):
            columns = [role.strip() for role in columns.split(",")]
        if not isinstance(columns, list):
            return values
        skipped = [position for position, role in enumerate(columns, 1) if role in (None, "_")]
        roles = {position: str(role).lower() for position, role in enumerate(columns, 1) if position not in skipped}
        # Some vendors give two volumes. The last one is then used.
        single_roles = [role for role in roles.values() if role != "volume"]
        if len(set(single_roles)) < len(single_roles):
            raise ValueError("columns: a role is given twice; write _ for a column to skip")
        return values | {
            "columns": {role: position for position, role in roles.items()},
            "ignore_columns": [*as_list(values.get("ignore_columns", [])), *skipped],
        }

    @field_validator("columns")
    @classmethod
    def _known_roles(cls, columns: dict[str, str | int]) -> dict[str, str | int]:
        """Accept `date` and `time` for each other. In a price file that has both, `time` is the time of day."""
        if "date" in cls.roles:
            aliases = {"time": "date"}
        else:
            aliases = {"date": "time", "time": "clock"} if "date" in columns else {}
        columns = {aliases.get(role, role): column for role, column in columns.items()}
        for role in columns.keys() - set(cls.roles):
            raise ValueError(unknown_name_message("column role", role, cls.roles))
        return columns

    @field_validator("date_format")
    @classmethod
    def _has_month(cls, date_format: str | None) -> str | None:
        if date_format and not re.search("%[mbBj]", date_format):
            raise ValueError("it has no month; %m is the month, and %M the minute")
        return date_format

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            return codecs.lookup(encoding).name
        except LookupError:
            raise ValueError(f"unknown encoding '{encoding}'; try cp1252, utf-16 or gb18030") from None

    @field_validator("timezone", "session_timezone", check_fields=False)
    @classmethod
    def _known_zone(cls, zone: str | None) -> str | None:
        if zone is not None and zone not in available_timezones():
            raise ValueError(f"unknown time zone '{zone}'; use a name such as America/New_York or UTC")
        return zone

    def offer_columns(self, **roles: str | int) -> str:
        """Return a `columns` setting to paste. It repeats the roles already given, since pasting replaces them."""
        return format_setting("columns", self.columns | roles)

    def offer_ignoring(self, columns: Sequence[str | int]) -> str:
        """Return an `ignore_columns` setting to paste, with these columns added to those already ignored."""
        return format_setting("ignore_columns", [*self.ignore_columns, *columns])


class Source(Reading):
    """Files, and how to read them."""

    path: Paths = Field(
        default=(), description="A file, or a list of files that make one series. Default: `<name>.csv`."
    )
    symbol: str | None = Field(default=None, description="The ticker to read from a file that holds several.")
    stamp: Literal["start", "end"] = Field(
        default="start", description="Whether an intraday bar's time is its start or end."
    )

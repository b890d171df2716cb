"""The settings that say how to read a file."""

import codecs
import re
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal
from zoneinfo import available_timezones

from pydantic import BeforeValidator, Field, PositiveInt, field_validator, model_validator

from volgrid.core.settings import Settings, as_list, unknown
from volgrid.io.names import ROLES
from volgrid.io.offers import setting

Paths = Annotated[tuple[str, ...], BeforeValidator(as_list)]


class Reading(Settings):
    """The settings that settle what a file leaves ambiguous. `roles` are what its columns can be."""

    roles: ClassVar[tuple[str, ...]] = ROLES

    columns: dict[str, str | PositiveInt] = Field(
        {},
        description="The header or position (from 1) of each column, as in `{close: Last}`, or the roles in order.",
    )
    ignore_columns: Annotated[tuple[PositiveInt | str, ...], BeforeValidator(as_list)] = Field(
        (), description="Columns to leave unread, by header, position or role."
    )
    date_format: str | None = Field(None, description="A `strptime` format, such as `%d/%m/%Y`.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    encoding: str = Field("utf-8", description="The text encoding, such as `cp1252` or `utf-16`.")
    timezone: str | None = Field(None, description="The zone of the file's times, such as `America/New_York`.")
    sheet: str | PositiveInt | None = Field(None, description="The workbook's sheet, or the file inside a zip.")

    @model_validator(mode="before")
    @classmethod
    def _roles_in_order(cls, values: Any) -> Any:
        """A list of roles becomes their positions, and each `_` in it a column to ignore."""
        columns = values.get("columns") if isinstance(values, dict) else None
        if isinstance(columns, str):
            columns = [role.strip() for role in columns.split(",")]
        if not isinstance(columns, list):
            return values
        skipped = [i for i, role in enumerate(columns, 1) if role in (None, "_")]
        named = [(str(role).lower(), i) for i, role in enumerate(columns, 1) if i not in skipped]
        if len(dict(named).keys() - {"volume"}) < sum(role != "volume" for role, _ in named):
            raise ValueError("columns: a role is given twice; write _ for a column to skip")
        ignored = [*as_list(values.get("ignore_columns", [])), *skipped]
        return values | {"columns": dict(named), "ignore_columns": ignored}

    @field_validator("columns")
    @classmethod
    def _known_roles(cls, columns: dict[str, str | int]) -> dict[str, str | int]:
        if "date" in cls.roles:
            renamed = {"time": "date"}
        else:
            renamed = {"date": "time", "time": "clock"} if "date" in columns else {}
        columns = {renamed.get(role, role): column for role, column in columns.items()}
        for role in columns.keys() - set(cls.roles):
            raise ValueError(unknown("column role", role, cls.roles))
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
        """The setting that adds these roles to those already given, since a pasted setting replaces them."""
        return setting("columns", self.columns | roles)

    def offer_ignoring(self, columns: Sequence[str | int]) -> str:
        return setting("ignore_columns", [*self.ignore_columns, *columns])


class Source(Reading):
    """Files, and how to read them."""

    path: Paths = Field((), description="A file, or a list of files that make one series. Default: `<name>.csv`.")
    symbol: str | None = Field(None, description="The ticker to read from a file that holds several.")
    stamp: Literal["start", "end"] = Field("start", description="Whether an intraday bar's time is its start or end.")

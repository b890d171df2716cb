"""`Settings`, the Pydantic base class of every part of a study file, and the field types that those parts share.

It also words the errors. A mistake in the YAML becomes one line that names the key and, where possible, the fix.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from difflib import get_close_matches
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from volgrid.core.errors import VolgridError

# The names of assets, models and the like become parts of file names, so they are short and plain.
NAME_PATTERN = re.compile(r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,38}[A-Za-z0-9])?")


def did_you_mean(misspelt: object, known: Iterable[str]) -> str:
    """Return "did you mean 'x'?" for the known name that is closest, ignoring case, or "" if none is close."""
    by_lower_case = {name.lower(): name for name in known}
    matches = get_close_matches(str(misspelt).lower(), by_lower_case, n=1)
    return f"did you mean '{by_lower_case[matches[0]]}'?" if matches else ""


def unknown_name_message(noun: str, name: object, known: Collection[str]) -> str:
    """Return a message such as "unknown model 'garhc'; did you mean 'garch'?", or one that lists the choices."""
    return f"unknown {noun} '{name}'; {did_you_mean(name, known) or 'choose from ' + ', '.join(known)}"


def to_valid_name(text: str) -> str:
    """Turn any text into a name that matches `NAME_PATTERN`, so that "S&P 500" becomes "S_P_500"."""
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9]+", "_", letters)[:40].strip("_") or "unnamed"


def require_string(value: object, description: str) -> str:
    """Return the value if it is a string. Without quotes, YAML reads a name like ON or 7203 as another type."""
    if not isinstance(value, str):
        raise ValueError(f"YAML read {description} as {value!r}, not as text; put it in quotes")
    return value


def check_name(value: object) -> str:
    """Return the value if it is a valid name, and otherwise raise a ValueError that suggests one."""
    name = require_string(value, "this name")
    if not NAME_PATTERN.fullmatch(name):
        raise ValueError(
            f"'{name}' cannot be a name (up to 40 letters and digits, with _ . - inside); use '{to_valid_name(name)}'"
        )
    return name


def as_list(value: object) -> Sequence[object]:
    """Let a user write a single value where a list is expected."""
    return value if isinstance(value, list | tuple) else [value]


def _boolean_or_names(value: object) -> bool | tuple[str, ...]:
    """Read true, false or a list of names. Repeated names are dropped, and an empty list means false."""
    with suppress(ValidationError):
        return TypeAdapter(bool).validate_python(value)
    if not all(isinstance(name, str) for name in as_list(value)):
        raise ValueError(f"give true, false or a list of names (got {value!r})")
    return tuple(dict.fromkeys(map(check_name, as_list(value)))) or False


def _refuse_number(value: object) -> object:
    """Refuse a number such as 2020 for a date, since Pydantic would read it as seconds since 1970."""
    if isinstance(value, int | float):
        raise ValueError(f"write a full date such as 2020-08-01, not {value}")
    return value


def _end_of_day(value: object) -> object:
    """Extend a date without a time to its last instant, so that an end date includes the whole day."""
    if isinstance(value, str) and len(value) == len("2020-08-01"):
        value = date.fromisoformat(value)
    return datetime.combine(value, time.max) if type(value) is date else _refuse_number(value)


def _to_naive_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


Name = Annotated[str, BeforeValidator(check_name)]
# A selection: true for all, false for none, or a list of names.
BooleanOrNames = Annotated[
    bool | tuple[str, ...], PlainValidator(_boolean_or_names), PlainSerializer(lambda choice: choice)
]
# The inclusive bounds of a span of time, without a time zone. A time that is given with a zone is converted to UTC.
StartTime = Annotated[datetime, BeforeValidator(_refuse_number), AfterValidator(_to_naive_utc)]
EndTime = Annotated[datetime, BeforeValidator(_end_of_day), AfterValidator(_to_naive_utc)]


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        """Refuse an unknown key before Pydantic does, so that the message can suggest the right spelling."""
        if isinstance(values, dict):
            for key in values:
                if key not in cls.model_fields:
                    raise ValueError(unknown_name_message("key", key, cls.model_fields))
        return values

    @classmethod
    def parse(cls, values: object) -> Self:
        """Build the settings from plain values, or raise a VolgridError with one line for each fault."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            # Pydantic also calls a list too short when its entries are all invalid, which would only confuse.
            faults = [fault for fault in error.errors() if fault["type"] != "too_short"] or error.errors()
            raise VolgridError("\n".join(map(_explain, faults))) from None


def _explain(fault: Any) -> str:
    """Reword one of Pydantic's errors in terms of the YAML, as in "horizons (entry 1): should be greater than 0"."""
    place = "".join(f" (entry {part + 1})" if isinstance(part, int) else f".{part}" for part in fault["loc"])
    if fault["type"] == "value_error":
        message = str(fault["ctx"]["error"])
    elif fault["type"] == "string_type" and isinstance(fault["input"], int | float):
        message = f"YAML read this as the number {fault['input']}; put it in quotes"
    elif fault["type"] == "missing":
        message = "this key is required"
    else:
        message = f"{fault['msg'].replace('Input ', '').replace('tuple', 'list')} (got {fault['input']!r:.60})"
    return f"{place.lstrip('.')}: {message}" if place else message

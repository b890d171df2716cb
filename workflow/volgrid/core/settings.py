"""The base of every settings class, and its error messages."""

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

NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,38}[A-Za-z0-9])?")


def nearest(given: object, known: Iterable[str]) -> str:
    """A question about the name that was probably meant, or nothing."""
    names = {name.lower(): name for name in known}
    return "".join(f"did you mean '{names[name]}'?" for name in get_close_matches(str(given).lower(), names, n=1))


def unknown(what: str, given: object, known: Collection[str]) -> str:
    """A message about a name that does not exist."""
    return f"unknown {what} '{given}'; {nearest(given, known) or 'choose from ' + ', '.join(known)}"


def usable_name(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9]+", "_", letters)[:40].strip("_") or "unnamed"


def quoted(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise ValueError(f"YAML read {what} as {value!r}, not as text; put it in quotes")
    return value


def check_name(given: object) -> str:
    name = quoted(given, "this name")
    if not NAME.fullmatch(name):
        raise ValueError(
            f"'{name}' cannot be a name (up to 40 letters and digits, with _ . - inside); use '{usable_name(name)}'"
        )
    return name


def as_list(value: object) -> Sequence[object]:
    return value if isinstance(value, list | tuple) else [value]


def _choice(value: object) -> bool | tuple[str, ...]:
    with suppress(ValidationError):
        return TypeAdapter(bool).validate_python(value)
    if not all(isinstance(name, str) for name in as_list(value)):
        raise ValueError(f"give true, false or a list of names (got {value!r})")
    return tuple(dict.fromkeys(map(check_name, as_list(value)))) or False


def _moment(value: object) -> object:
    if isinstance(value, int | float):
        raise ValueError(f"write a full date such as 2020-08-01, not {value}")
    return value


def _end_of_day(value: object) -> object:
    if isinstance(value, str) and len(value) == len("2020-08-01"):
        value = date.fromisoformat(value)
    return datetime.combine(value, time.max) if type(value) is date else _moment(value)


def _without_zone(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


Name = Annotated[str, BeforeValidator(check_name)]
# All, none, or those named.
Choice = Annotated[bool | tuple[str, ...], PlainValidator(_choice), PlainSerializer(lambda choice: choice)]
Start = Annotated[datetime, BeforeValidator(_moment), AfterValidator(_without_zone)]
End = Annotated[datetime, BeforeValidator(_end_of_day), AfterValidator(_without_zone)]


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
        return values

    @classmethod
    def parse(cls, values: object) -> Self:
        """Validate, or raise a VolgridError with one line for each fault."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            # A list whose entries all fail is also reported as too short.
            faults = [fault for fault in error.errors() if fault["type"] != "too_short"] or error.errors()
            raise VolgridError("\n".join(map(_explain, faults))) from None


def _explain(fault: Any) -> str:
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

"""The entries under a study file's `assets`. Each is one price series, or many symbols of one long or wide file.

`definition.build_study` calls `asset_entries`, which checks the entries, adds the study's shared predictors, and makes
every path absolute. An entry of many symbols is split into assets only later, when `run.loading` has read its file.
"""

import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from volgrid.core.errors import VolgridError, prefix_errors
from volgrid.core.settings import Name, as_list, require_string
from volgrid.data.asset import Asset
from volgrid.io.setting_offers import to_yaml_value
from volgrid.io.source import Source
from volgrid.study.study_file import absolute_path, build_by_name

# An entry of many symbols needs no name. It gets this prefix and its position in the list.
UNNAMED_PANEL = "panel-"
SourceType = TypeVar("SourceType", bound=Source)
AssetType = TypeVar("AssetType", bound=Asset)


def _as_symbols(symbols: object) -> object:
    """Return "all", or a list of symbols. Refuse a symbol that YAML has read as something other than text."""
    return symbols if symbols == "all" else [require_string(symbol, "a symbol") for symbol in as_list(symbols)]


Symbols = Annotated[Literal["all"] | tuple[str, ...], BeforeValidator(_as_symbols)]
# A file of realized measures may be written as a bare path.
MeasureFile = Annotated[
    Source, BeforeValidator(lambda file: file if isinstance(file, dict | Source) else {"path": file})
]


class AssetEntry(Asset):
    """An asset, or with `symbols` the settings that the symbols of a long or wide file share."""

    symbols: Symbols | None = Field(
        default=None, description="`all`, or a list: each of these symbols of the file is an asset, named after it."
    )
    overrides: dict[str, dict[str, Any]] = Field(
        default={}, description="Settings of single symbols, as in `{AAPL: {start: 2005-01-01}}`."
    )
    measures: dict[Name, MeasureFile] = Field(
        default={},
        description="Long or wide files of realized measures, joined by symbol and date: `{realized: rv.csv}`.",
    )

    @model_validator(mode="after")
    def _check_symbols(self) -> Self:
        if self.symbols is None and self.overrides:
            raise ValueError("`overrides` needs `symbols`")
        if self.symbols is not None and (self.symbol or self.ticker or self.sample or not self.path):
            raise ValueError("`symbols` needs a `path`, and goes with neither `symbol`, `ticker` nor `sample`")
        return self

    def member(self, symbol: str, name: str, has_siblings: bool = True) -> "AssetEntry":
        """Return one of the entry's symbols as an asset of its own, with that symbol's overrides applied.

        If the entry has other assets or any overrides, the asset remembers the overrides. Advice about a fault then
        offers a setting for this symbol alone, and not for the whole file.
        """
        shared = self.model_dump(exclude_unset=True, exclude={"symbols", "overrides"})
        member = AssetEntry.parse(shared | {"name": name, "symbol": symbol or None} | self.overrides.get(symbol, {}))
        member._overrides = self.overrides if has_siblings or self.overrides else None
        return member

    @property
    def has_measure_files(self) -> bool:
        return bool(self.measures)

    @property
    def sources(self) -> list[Source]:
        """The settings of every file that the entry or its overrides may read: prices, predictors and measures."""
        members = [self, *(self.member(symbol, self.name) for symbol in self.overrides)]
        return [source for asset in members for source in (asset, *asset.predictors, *asset.measures.values())]


def asset_entries(
    entries: Sequence[dict[str, Any]], predictors: Sequence[dict[str, Any]], data_dir: Path
) -> dict[str, AssetEntry]:
    """Return the checked entries by name. Each gets the study's `predictors`, and its paths start from `data_dir`."""

    def build(name: str, entry: dict[str, Any]) -> AssetEntry:
        asset = _parse_entry(entry | {"name": name}, predictors, data_dir)
        shared = {key: value for key, value in entry.items() if key not in ("symbols", "overrides")}
        overrides = {}
        for symbol, changes in asset.overrides.items():
            with prefix_errors(f"overrides for {symbol}"):
                if forbidden := changes.keys() & {"symbol", "symbols", "overrides", "path", "ticker", "sample"}:
                    raise VolgridError(
                        f"`{forbidden.pop()}` cannot differ by symbol; give this asset an entry of its own"
                    )
                # Parsing the symbol's whole entry checks its overrides, and makes their paths absolute.
                member = _parse_entry({"name": name} | shared | changes, predictors, data_dir)
                overrides[symbol] = to_yaml_value(member.model_dump(include=set(changes), exclude_unset=True))
        return asset.model_copy(update={"overrides": overrides})

    named_entries = [
        {"name": f"{UNNAMED_PANEL}{position}"} | entry if "symbols" in entry else entry
        for position, entry in enumerate(entries, 1)
    ]
    return build_by_name("asset", named_entries, build)


def _parse_entry(entry: dict[str, Any], study_predictors: Sequence[dict[str, Any]], data_dir: Path) -> AssetEntry:
    """Parse one entry, with absolute paths. It gets each of the study's predictors whose name it lacks."""
    predictors = [
        predictor if isinstance(predictor, dict) else {"name": predictor}
        for predictor in as_list(entry.get("predictors", []))
    ]
    names = [predictor.get("name") for predictor in predictors]
    predictors += [predictor for predictor in study_predictors if predictor.get("name") not in names]
    asset = locate_asset(AssetEntry.parse(entry | {"predictors": predictors} if predictors else entry), data_dir)
    measures = {name: locate_source(source, name, data_dir) for name, source in asset.measures.items()}
    return asset.model_copy(update={"measures": measures})


def locate_source(source: SourceType, name: str, data_dir: Path) -> SourceType:
    """Return the source with absolute paths. Without a path, it reads `<name>.csv`."""
    paths = source.path or [f"{name}.csv"]
    return source.model_copy(update={"path": tuple(absolute_path(data_dir, path) for path in paths)})


def locate_asset(asset: AssetType, data_dir: Path) -> AssetType:
    """Return the asset with absolute paths for its prices and predictors. A `sample` is a data set of `arch`."""
    if asset.sample:
        arch = importlib.util.find_spec("arch")  # This finds the package without the cost of importing it.
        assert arch
        folder = Path(str(arch.origin)).parent / "data" / asset.sample
        asset = asset.model_copy(update={"path": (str(folder / f"{asset.sample}.csv.gz"),)})
    predictors = tuple(locate_source(predictor, predictor.name, data_dir) for predictor in asset.predictors)
    return locate_source(asset, asset.name, data_dir).model_copy(update={"predictors": predictors})

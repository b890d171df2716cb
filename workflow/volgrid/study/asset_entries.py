"""A study's asset entries: one series, or many symbols of one file."""

import importlib.util
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from volgrid.core.errors import VolgridError, about
from volgrid.core.settings import Name, as_list, quoted
from volgrid.data.asset import Asset
from volgrid.io.offers import plain
from volgrid.io.source import Source
from volgrid.study.keys import absolute, by_name

UNNAMED_PANEL = "panel-"
S = TypeVar("S", bound=Source)
A = TypeVar("A", bound=Asset)


def _texts(symbols: object) -> object:
    return symbols if symbols == "all" else [quoted(symbol, "a symbol") for symbol in as_list(symbols)]


Symbols = Annotated[Literal["all"] | tuple[str, ...], BeforeValidator(_texts)]
MeasureFile = Annotated[Source, BeforeValidator(lambda f: f if isinstance(f, dict | Source) else {"path": f})]


class AssetEntry(Asset):
    """An asset, or with `symbols` the settings that the symbols of a long or wide file share."""

    symbols: Symbols | None = Field(
        None, description="`all`, or a list: each of these symbols of the file is an asset, named after it."
    )
    overrides: dict[str, dict[str, Any]] = Field(
        {}, description="Settings of single symbols, as in `{AAPL: {start: 2005-01-01}}`."
    )
    measures: dict[Name, MeasureFile] = Field(
        {}, description="Long or wide files of realized measures, joined by symbol and date: `{realized: rv.csv}`."
    )

    @model_validator(mode="after")
    def _one_or_many(self) -> Self:
        if self.symbols is None and self.overrides:
            raise ValueError("`overrides` needs `symbols`")
        if self.symbols is not None and (self.symbol or self.ticker or self.sample or not self.path):
            raise ValueError("`symbols` needs a `path`, and goes with neither `symbol`, `ticker` nor `sample`")
        return self

    def member(self, symbol: str, name: str, has_siblings: bool = True) -> "AssetEntry":
        """One symbol as an asset of its own."""
        shared = self.model_dump(exclude_unset=True, exclude={"symbols", "overrides"})
        member = AssetEntry.parse(shared | {"name": name, "symbol": symbol or None} | self.overrides.get(symbol, {}))
        member._overrides = self.overrides if has_siblings or self.overrides else None
        return member

    @property
    def has_measure_files(self) -> bool:
        return bool(self.measures)

    @property
    def sources(self) -> list[Source]:
        """Every file that the entry may read."""
        members = [self, *(self.member(symbol, self.name) for symbol in self.overrides)]
        return [source for asset in members for source in (asset, *asset.predictors, *asset.measures.values())]


def asset_entries(
    entries: Sequence[dict[str, Any]], predictors: Sequence[dict[str, Any]], data_dir: Path
) -> dict[str, AssetEntry]:
    def build(name: str, entry: dict[str, Any]) -> AssetEntry:
        asset = _located_entry(_with_predictors(entry, predictors) | {"name": name}, data_dir)
        overrides = {}
        for symbol, own in asset.overrides.items():
            with about(f"overrides for {symbol}"):
                if refused := own.keys() & {"symbol", "symbols", "overrides", "path", "ticker", "sample"}:
                    raise VolgridError(
                        f"`{refused.pop()}` cannot differ by symbol; give this asset an entry of its own"
                    )
                merged = {key: value for key, value in entry.items() if key not in ("symbols", "overrides")} | own
                member = _located_entry({"name": name} | _with_predictors(merged, predictors), data_dir)
                overrides[symbol] = plain(member.model_dump(include=set(own), exclude_unset=True))
        return asset.model_copy(update={"overrides": overrides})

    named = [
        ({"name": f"{UNNAMED_PANEL}{i}"} if "symbols" in entry else {}) | entry for i, entry in enumerate(entries, 1)
    ]
    return by_name("asset", named, build)


def _with_predictors(entry: Mapping[str, Any], shared: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The entry with the study's predictors, unless it has its own of that name."""
    own = [p if isinstance(p, dict) else {"name": p} for p in as_list(entry.get("predictors", []))]
    names = [predictor.get("name") for predictor in own]
    predictors = [*own, *(predictor for predictor in shared if predictor.get("name") not in names)]
    return dict(entry) | ({"predictors": predictors} if predictors else {})


def _located_entry(entry: dict[str, Any], data_dir: Path) -> AssetEntry:
    asset = locate_asset(AssetEntry.parse(entry), data_dir)
    return asset.model_copy(update={"measures": {m: located(file, m, data_dir) for m, file in asset.measures.items()}})


def located(source: S, name: str, data_dir: Path) -> S:
    return source.model_copy(update={"path": tuple(absolute(data_dir, p) for p in source.path or [f"{name}.csv"])})


def locate_asset(asset: A, data_dir: Path) -> A:
    if asset.sample:
        arch = importlib.util.find_spec("arch")
        assert arch
        samples = Path(str(arch.origin)).parent / "data" / asset.sample
        asset = asset.model_copy(update={"path": (str(samples / f"{asset.sample}.csv.gz"),)})
    predictors = tuple(located(predictor, predictor.name, data_dir) for predictor in asset.predictors)
    return located(asset, asset.name, data_dir).model_copy(update={"predictors": predictors})

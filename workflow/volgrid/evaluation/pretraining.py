"""Which of a study's assets a model was pretrained on."""

import re
from collections.abc import Mapping

from volgrid.engine.model_spec import ModelSpec

# What the column `pretrained_on` says of weights that do not list their assets.
UNLISTED = "unknown"
# Vendors name the main indices differently. Each of these stands for the symbol beside it.
SAME_INDEX = {
    **dict.fromkeys(("gspc", "sp500", "inx", "spxrv"), "spx"),
    **dict.fromkeys(("nasdaq", "comp", "ccmp"), "ixic"),
    **dict.fromkeys(("djia", "indu"), "dji"),
    "dax": "gdaxi",
    "cac40": "fchi",
    "ftse100": "ftse",
    "nikkei225": "n225",
}


def _comparable(symbol: str) -> str:
    """Without letter case, punctuation or the suffix of a vendor, so that `^GSPC` is `SPX` and `BRK.B` is `brk-b`."""
    letters = re.sub(r"=x$|\.us$|[\W_]", "", symbol.casefold())
    return SAME_INDEX.get(letters, letters)


def pretrained_on(model: ModelSpec, symbols: Mapping[str, str]) -> str:
    """The assets, among `symbols` by asset, whose symbol or name the model's weights list, with spaces between."""
    listed = {_comparable(symbol) for leaf in model.leaves for symbol in leaf.description.pretraining_symbols}
    if not listed:
        return UNLISTED
    return " ".join(asset for asset, symbol in symbols.items() if {_comparable(asset), _comparable(symbol)} & listed)

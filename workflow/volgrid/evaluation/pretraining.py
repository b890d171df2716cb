"""Finds which of a study's assets were in the data that a model was pretrained on.

Such a model may have seen the test period of those assets, so the rankings name them in the column `pretrained_on`.
"""

import re
from collections.abc import Mapping

from volgrid.engine.model_spec import ModelSpec

# The value of `pretrained_on` for weights that do not list their training assets.
UNKNOWN_ASSETS = "unknown"
# Vendors name the main indices differently. This maps each alternative name to one common symbol.
INDEX_ALIASES = {
    **dict.fromkeys(("gspc", "sp500", "inx", "spxrv"), "spx"),
    **dict.fromkeys(("nasdaq", "comp", "ccmp"), "ixic"),
    **dict.fromkeys(("djia", "indu"), "dji"),
    "dax": "gdaxi",
    "cac40": "fchi",
    "ftse100": "ftse",
    "nikkei225": "n225",
}


def pretrained_on(model: ModelSpec, symbol_by_asset: Mapping[str, str]) -> str:
    """Return the assets whose name or symbol the model's weights list, separated by spaces.

    The weights are those of the model's `leaves`: the model itself, or the parts that it combines. If they list no
    symbol at all, the result is `UNKNOWN_ASSETS`.
    """
    training_symbols = {_normalise(symbol) for leaf in model.leaves for symbol in leaf.description.pretraining_symbols}
    if not training_symbols:
        return UNKNOWN_ASSETS
    return " ".join(
        asset for asset, symbol in symbol_by_asset.items() if {_normalise(asset), _normalise(symbol)} & training_symbols
    )


def _normalise(symbol: str) -> str:
    """Drop letter case, punctuation and a vendor's suffix, so that `^GSPC` is `SPX` and `BRK.B` is `brk-b`."""
    letters = re.sub(r"=x$|\.us$|[\W_]", "", symbol.casefold())
    return INDEX_ALIASES.get(letters, letters)

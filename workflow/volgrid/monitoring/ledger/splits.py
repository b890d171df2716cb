"""Detect a share split since a portfolio's last issue that its quantities have not followed.

A vendor's adjusted prices leave no trace of a split: all earlier prices are simply divided. Only the price that the
ledger recorded can show it. Until the user corrects the quantity, the portfolio is valued with the quantity that the
split implies (a *pending split*), and every update reports the fault.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.wording import join_sentences
from volgrid.data.corporate_actions import is_split
from volgrid.io.setting_offers import format_setting
from volgrid.monitoring.ledger.snapshots import Holding, LedgerRow, PositionSnapshot, StudyPrices
from volgrid.portfolio.holdings.positions import Holdings
from volgrid.portfolio.holdings.resolved_portfolio import Portfolio
from volgrid.run.dataset import Dataset

# Two quantities are the same within this share, since a broker rounds away the fraction that a split leaves.
SAME_QUANTITY_TOLERANCE = 1e-3


@dataclass(frozen=True)
class MissedSplit:
    """The earlier prices of `symbol` have been divided by `ratio`, but the portfolio `book` has the old `quantity`.

    The fields' names are keys of `volgrid update --json`.
    """

    book: str
    symbol: str
    ratio: float
    quantity: float


def split_ratio_since(prices: StudyPrices, issue_row: LedgerRow, holding: Holding, origin: pd.Timestamp) -> float:
    """Count the shares that one share of an issue's holding has become by `origin`. It is 1 without a split."""
    if holding.unit != "quantity" or not holding.amount or holding.is_future:
        return 1.0
    if holding.reference:
        time, recorded_price = pd.Timestamp(holding.reference[0]), holding.reference[1]
    else:  # An older issue has no reference price, but its weight implies one.
        time = issue_row["origin"]
        recorded_price = holding.weight * issue_row["capital"] / holding.amount / prices.exchange_rate(holding, time)
    ratio = recorded_price / prices.share_price(prices.asset_of(holding.symbol, holding.asset), time, origin)
    return float(ratio) if is_split(ratio) else 1.0


def with_pending_splits(data: Dataset, headlines: pd.DataFrame) -> Dataset:
    """Multiply each portfolio's quantities by the splits that they have missed, and say so in its note.

    `headlines` has a row of the ledger for each recent origin of each portfolio, oldest first.
    """
    prices, portfolios = StudyPrices(data), dict(data.portfolios)
    for name, rows in headlines[headlines["asset"].isin(list(portfolios))].groupby("asset"):
        with suppress(VolgridError):
            ratios = _pending_splits(prices, portfolios[name], rows.to_dict("records"))
            portfolios[name] = _with_split_quantities(portfolios[name], ratios, data)
    return replace(data, portfolios=portfolios)


def _pending_splits(prices: StudyPrices, portfolio: Portfolio, issue_rows: list[LedgerRow]) -> dict[str, float]:
    """Find the ratio of each asset's split, if its quantity is nearer to the old one than to the split one."""
    if portfolio.holdings.unit != "quantity":
        return {}
    valuation = prices.valuation(portfolio.name)
    amounts_today = dict(zip(valuation.prices.assets, valuation.amounts[-1], strict=True))
    snapshots = map(PositionSnapshot.from_row, issue_rows)
    *earlier_holdings, last_holdings = (snapshot.holdings if snapshot else [] for snapshot in snapshots)
    ratios = {}
    for holding in last_holdings:
        with suppress(VolgridError):
            asset = prices.asset_of(holding.symbol, holding.asset)
            ratio = holding.pending_split * split_ratio_since(prices, issue_rows[-1], holding, valuation.origin)
            # Today's quantity over the one that the user gave at the last issue.
            growth = amounts_today.get(asset, 0.0) * holding.pending_split / (holding.amount or np.nan)
            if not (growth > 0 and is_split(ratio) and abs(np.log(growth)) < abs(np.log(growth / ratio))):
                continue
            # A broker may book a split some days before the vendor adjusts its prices.
            earlier_amounts = [
                earlier.amount or 0
                for holdings in earlier_holdings
                for earlier in holdings
                if earlier.symbol == holding.symbol
            ]
            was_booked = (
                holding.pending_split == 1
                and np.isclose(earlier_amounts, amounts_today[asset] / ratio, rtol=SAME_QUANTITY_TOLERANCE).any()
            )
            confirmed_quantity = portfolio.settings.confirmed_quantities.get(holding.symbol, np.nan)
            if not (was_booked or np.isclose(confirmed_quantity, portfolio.quantities[asset])):
                ratios[asset] = ratio
    return ratios


def _with_split_quantities(portfolio: Portfolio, ratios: dict[str, float], data: Dataset) -> Portfolio:
    if not ratios or not isinstance(portfolio.holdings, Holdings):
        return portfolio
    amounts = portfolio.holdings.amounts * [ratios.get(asset, 1.0) for asset in portfolio.assets]
    portfolio = replace(portfolio, holdings=replace(portfolio.holdings, amounts=amounts), pending_splits=ratios)
    return replace(
        portfolio, note=join_sentences(f"PROVISIONAL: {missed_split_message(portfolio, data)}", portfolio.note)
    )


def missed_splits(portfolio: Portfolio, data: Dataset) -> list[MissedSplit]:
    return [
        MissedSplit(portfolio.name, data.assets[asset].symbol, ratio, portfolio.quantities[asset])
        for asset, ratio in portfolio.pending_splits.items()
    ]


def _price_change_words(ratio: float) -> str:
    return f"divided by {ratio:.3g}" if ratio > 1 else f"multiplied by {1 / ratio:.3g}"


def missed_split_message(portfolio: Portfolio, data: Dataset) -> str:
    """Tell the user which splits were missed, which quantities volgrid assumed, and how to settle it."""
    splits = missed_splits(portfolio, data)
    findings = [
        f"The earlier prices of {split.symbol} are now {_price_change_words(split.ratio)}, as after a split, but "
        f"{split.book} still gives {split.quantity:,.10g} shares. "
        f"Its figures assume {split.quantity * split.ratio:,.0f}."
        for split in splits
    ]
    confirmed = portfolio.settings.confirmed_quantities | {split.symbol: split.quantity for split in splits}
    suggestion = format_setting("confirmed_quantities", confirmed)
    return join_sentences(*findings, f"Give the quantities in today's shares or, if they are right, set {suggestion}.")

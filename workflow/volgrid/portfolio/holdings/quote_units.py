"""Settle the currency and the unit in which each held asset is quoted, or stop where the holdings leave that open.

A wrong unit gives a position that looks plausible but is off by an exchange rate, or by a factor of 100 for pence and
for bonds. So where there is a sign of another unit, these steps raise an error that says how to settle it.
`construction.py` calls these steps.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.wording import join_names, join_sentences
from volgrid.io.setting_offers import format_setting, to_yaml_value
from volgrid.portfolio.holdings.asset_universe import AssetUniverse
from volgrid.portfolio.holdings.currencies import PENCE, Instrument, rates_between
from volgrid.portfolio.holdings.file_checks import HUNDREDTH
from volgrid.portfolio.holdings.holdings_file import HoldingsTable
from volgrid.portfolio.holdings.holdings_vocabulary import exchange_currency
from volgrid.portfolio.holdings.positions import Holdings
from volgrid.portfolio.holdings.resolved_portfolio import Portfolio

# Foreign cash below this share of a portfolio's value has too little currency risk to be worth an error.
NEGLIGIBLE_CASH_SHARE = 0.005


def assign_currencies(portfolio: Portfolio, table: HoldingsTable, universe: AssetUniverse) -> Portfolio:
    """Give the portfolio its currency, and each instrument its currency, exchange rates and type. Convert pence.

    An asset's currency comes from the setting `currencies` or the holdings, and must agree with its price file. If none
    of the three names a currency, the asset is taken to be in the portfolio's.
    """
    stated = _one_value_per_asset(table, "currency", "currency") | _currencies_setting(portfolio, universe)
    typed_as_future = _one_value_per_asset(table, "is_future", "type")
    # Among plain weights or positions without a currency, a currency pair is an asset like any other.
    pairs = universe.currency_pairs if portfolio.settings.currency or table.unit == "quantity" else {}
    currencies, pence_conversions = {}, []
    for asset in portfolio.assets:
        facts = universe.facts.get(asset)
        quoted = pairs[asset][1] if asset in pairs else None
        if facts and facts.currency:
            quoted = facts.currency.code
        codes = [str(code) for code in (stated.get(asset), quoted) if code]
        whole_currencies = {"GBP" if code in PENCE else code for code in codes}
        if len(whole_currencies) > 1:
            raise VolgridError(f"{asset} is held in {codes[0]}, but its prices are in {codes[1]}; correct one of them")
        currencies[asset] = next(iter(whole_currencies), "")
        is_priced_in_pence = table.unit == "quantity" and any(code in PENCE for code in codes)
        is_held_in_pence = table.unit == "local_position" and stated.get(asset) in PENCE
        pence_conversions.append(HUNDREDTH if is_priced_in_pence or is_held_in_pence else 1.0)

    distinct = list(dict.fromkeys(filter(None, currencies.values())))
    if len(distinct) > 1 and not portfolio.settings.currency:
        return _fail_without_base_currency(portfolio, distinct, universe, are_stated=bool(stated))
    base = portfolio.settings.currency or next(iter(distinct), "")
    without_multiplier = set(_rows_without_multiplier(table)["symbol"]) if table.unit == "quantity" else set()
    instruments, unvalued = [], dict(portfolio.unvalued_assets)
    for asset, currency in currencies.items():
        rates = rates_between(currency or base, base, universe.currency_pairs)
        if rates is None:
            unvalued[asset] = f"the study has no exchange rate {currency}{base} or {base}{currency}; add it as an asset"
        has_contracts = asset in universe.facts and universe.facts[asset].has_contracts
        is_future = has_contracts or bool(typed_as_future.get(asset))
        if is_future and asset in without_multiplier and asset not in pairs:
            raise VolgridError(
                f"{asset} is a future; give its `multiplier` in every row, or under `multipliers`, even if that is 1"
            )
        # A holding of a currency pair is a forward: only its gains are in the second currency.
        instruments.append(Instrument(asset, currency or base, rates or (), is_future or asset in pairs))
    holdings = portfolio.holdings
    if isinstance(holdings, Holdings):
        holdings = replace(holdings, amounts=holdings.amounts * pence_conversions)
    return replace(portfolio, instruments=instruments, holdings=holdings, currency=base, unvalued_assets=unvalued)


def refuse_foreign_cash(portfolio: Portfolio, table: HoldingsTable) -> None:
    """Stop at more than a little cash in another currency. Cash is left out as riskless, but foreign cash is not."""
    foreign = table.cash[~table.cash["currency"].fillna("").isin(["", portfolio.currency])]
    gross_value = table.rows["value"].abs().sum() if "value" in table.rows else np.nan
    # If either value is unknown, this is False.
    is_negligible = foreign["value"].abs().sum(skipna=False) < NEGLIGIBLE_CASH_SHARE * gross_value
    if portfolio.currency and len(foreign) and not is_negligible:
        code = foreign["currency"].iloc[0]
        raise VolgridError(
            f"row {foreign.index[0]} is cash in {code}, which has currency risk in a book of {portfolio.currency}. "
            f"Enter it as a holding of the pair {code}{portfolio.currency}. To go on without that risk, set "
            f"{portfolio.settings.offer_skipping(foreign['symbol'])}"
        )


def refuse_unstated_currencies(portfolio: Portfolio, table: HoldingsTable, universe: AssetUniverse) -> None:
    """Stop at a quantity with no currency whose symbol (SAP.DE) or price (€120) suggests a foreign currency."""
    rows = _without_currency(table.rows[table.rows["amount"] != 0], portfolio, universe)
    if "currency" in rows:
        # The file's own column is trusted, with one exception. A broker that gives prices or values may have converted
        # them all, and then names the account's currency in each row.
        rows = rows[(rows["currency"] == portfolio.currency) & ("price" in rows or "value" in rows)]
    if table.unit != "quantity" or rows.empty:
        return
    likely = rows["symbol"].map(lambda asset: exchange_currency(universe.symbols[asset])).astype("str")
    if "price_currency" in rows:
        likely = rows["price_currency"].mask(rows["price_currency"] == "", likely)
    foreign = likely[(likely != "") & (likely != portfolio.currency)]
    if len(foreign) and (portfolio.currency or likely.nunique() > 1):
        # London's shares are mostly quoted in pence.
        codes = dict(zip(rows["file_symbol"][foreign.index], foreign.replace("GBP", "GBX"), strict=True))
        raise VolgridError(
            f"{join_names(codes)} may be quoted in a foreign currency, which the holdings do not name. Set "
            f"{format_setting('currencies', portfolio.settings.currencies | codes)}, or whichever currency the price "
            "file is in"
        )


def refuse_possible_hundredths(
    portfolio: Portfolio, table: HoldingsTable, universe: AssetUniverse, exempt: Collection[str]
) -> None:
    """Stop at a quantity of a bond that may be quoted in percent, or of a London share that may be quoted in pence.

    The `exempt` assets are passed over, such as those whose unit the file's own values have confirmed.
    """
    settings = portfolio.settings
    rows = _rows_without_multiplier(table)
    rows = rows[~rows["symbol"].isin(exempt)]
    if bonds := list(rows["file_symbol"][rows["is_bond"]].unique()):
        as_face_value, as_units = (
            to_yaml_value(settings.multipliers | dict.fromkeys(bonds, size)) for size in (HUNDREDTH, 1)
        )
        raise VolgridError(
            f"{join_names(bonds)} may be quoted in percent of face value, as bonds are. If the quantity is a face "
            f"value, set {format_setting('multipliers', as_face_value)}. If it counts units at the quoted price, as "
            f"of a bond fund, set {format_setting('multipliers', as_units)}"
        )
    rows = _without_currency(rows, portfolio, universe)
    in_pounds = rows.get("currency", portfolio.currency) == "GBP"
    in_london = rows["symbol"].map(lambda asset: exchange_currency(universe.symbols[asset])) == "GBP"
    if shares := list(rows["file_symbol"][in_london & in_pounds]):
        as_pence, as_pounds = (settings.currencies | dict.fromkeys(shares, code) for code in ("GBX", "GBP"))
        raise VolgridError(
            f"{join_names(shares)} may be quoted in pence, as most of London's shares are. If the price file has "
            f"pence, set {format_setting('currencies', as_pence)}; if it has pounds, set "
            f"{format_setting('currencies', as_pounds)}"
        )


def _one_value_per_asset(table: HoldingsTable, column: str, label: str) -> dict[str, object]:
    """Return each held asset's value in a column, if there is one. `label` is what an error calls the column."""
    rows = table.rows[table.rows["amount"] != 0]
    values_by_asset = rows.groupby("symbol")[column].unique() if column in rows else {}
    for asset, values in values_by_asset.items():
        if len(values) > 1:
            raise VolgridError(f"the rows of {asset} differ in their {label}; make them agree")
    return {asset: values[0] for asset, values in values_by_asset.items()}


def _currencies_setting(portfolio: Portfolio, universe: AssetUniverse) -> dict[str, str]:
    """Return the setting `currencies`, keyed by the study's names in place of the holdings' symbols."""
    return {
        universe.find(portfolio.settings.symbol_map.get(symbol, symbol)) or symbol: code
        for symbol, code in portfolio.settings.currencies.items()
    }


def _rows_without_multiplier(table: HoldingsTable) -> pd.DataFrame:
    return table.rows[table.rows["multiplier"].isna() & (table.rows["amount"] != 0)]


def _without_currency(rows: pd.DataFrame, portfolio: Portfolio, universe: AssetUniverse) -> pd.DataFrame:
    """Keep one row of each asset whose currency is named neither by the setting `currencies` nor by its price file."""
    configured = _currencies_setting(portfolio, universe)
    unstated = [asset for asset, facts in universe.facts.items() if not facts.currency and asset not in configured]
    return rows[rows["symbol"].isin(unstated)].drop_duplicates("symbol")


def _fail_without_base_currency(
    portfolio: Portfolio, currencies: list[str], universe: AssetUniverse, are_stated: bool
) -> Portfolio:
    """Report that the assets have several `currencies`, while the portfolio has none to convert them to.

    If they `are_stated` with the holdings, this raises an error. If they only come from the price files, the portfolio
    is returned with an `error`, which lets the rest of a study go on.
    """
    advice = (
        f"add the exchange rates as assets, and give the portfolio {format_setting('currency', currencies[0])} or "
        "another"
    )
    if are_stated:
        raise VolgridError(f"its holdings have the currencies {', '.join(currencies)}; {advice}")
    columns = list(dict.fromkeys(facts.currency.column for facts in universe.facts.values() if facts.currency))
    if_hedged = (
        f"If their risk is hedged, give the assets {format_setting('ignore_columns', columns)}" if columns else ""
    )
    return replace(
        portfolio, error=join_sentences(f"its assets' prices are in {join_names(currencies)}; {advice}.", if_hedged)
    )

"""A study's tables, from the scores of its assets."""

from collections.abc import Callable, Iterable, Mapping

import pandas as pd

from volgrid.api.outlook import failures_table, outlook_table
from volgrid.data.facts import AssetFacts
from volgrid.evaluation.columns import Columns, stacked
from volgrid.evaluation.replication import replication_tables
from volgrid.evaluation.robustness import robustness
from volgrid.evaluation.summary import PER_TARGET, estimator_groups, summary_tables
from volgrid.report.findings import Findings
from volgrid.study import Study
from volgrid.study.keys import MAIN_VARIANT


def study_tables(
    study: Study,
    scores: Iterable[Mapping[str, Columns]],
    assets: Mapping[str, AssetFacts],
    refused: Mapping[str, str],
    stale: Mapping[str, str] | None = None,
) -> dict[str, pd.DataFrame]:
    """Every table, with `outlook`. If nothing could be scored, only that, `failures`, `assets` and `audit`."""
    pieces: dict[str, list[Columns]] = {}
    for own in scores:
        for name, columns in own.items():
            if name == "scored_losses" or name not in PER_TARGET:
                pieces.setdefault(name, []).append(columns)
    outlook, failures = pieces.pop("outlook", []), pieces.pop("failures", [])
    tables = {name: pd.DataFrame(stacked(parts)) for name, parts in pieces.items()}
    tables |= {"failures": failures_table(study, failures, refused), "assets": _assets_table(assets)}
    if "losses" in tables:
        tables |= _comparisons(study, tables)
    tables["outlook"] = outlook_table(study, outlook, tables.get("outlook_rankings"), stale)
    unpublished = ["scored_losses", "variant_losses", "mean_losses", "mean_cells"]
    unpublished += [] if str(study.settings.replicates).startswith("copper") else ["copper_losses"]
    return {name: table for name, table in tables.items() if name not in unpublished}


def findings_of(
    study: Study,
    assets: dict[str, AssetFacts],
    tables: dict[str, pd.DataFrame],
    scores_of: Callable[[str], Mapping[str, Columns]],
) -> Findings:
    def per_target(asset: str, name: str) -> pd.DataFrame | None:
        columns = scores_of(asset).get(name)
        return None if columns is None else pd.DataFrame(columns)

    settings, scored, ranked = study.settings, set(tables["losses"]["asset"]), set(tables["losses"]["estimator"])
    finished = set(tables["losses"]["model"])
    return Findings(
        settings.name,
        settings,
        {name: facts for name, facts in assets.items() if name in scored},
        estimator_groups({name: estimator.window for name, estimator in study.estimators.items() if name in ranked}),
        list(settings.horizons),
        {name: entrant for name, entrant in study.models.items() if name in finished},
        tables,
        per_target,
    )


def _comparisons(study: Study, tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    settings = study.settings
    windows = {name: estimator.window for name, estimator in study.estimators.items()}
    families = {name: entrant.family for name, entrant in study.models.items()}
    found = summary_tables(tables, windows, families, settings)
    last = tables["scored_losses"]["target_time"].max()
    found |= {name: found[name].assign(through=last) for name in ("leaderboard", "rankings", "outlook_rankings")}
    if settings.replicates:
        found |= replication_tables(settings.replicates, tables | found)
    if settings.variants:
        losses = pd.concat([tables["scored_losses"].assign(variant=MAIN_VARIANT), tables.get("variant_losses")])
        found["robustness"] = robustness(losses, [v.name for v in settings.variants], windows, settings)
    return found


def _assets_table(assets: Mapping[str, AssetFacts]) -> pd.DataFrame:
    rows = [
        (f.name, f.symbol, f.market or "", f.periods, f.first, f.last, f.test_start, f.per_year, f.data_hash)
        for f in assets.values()
    ]
    names = ["asset", "symbol", "market", "periods", "first", "last", "test_start", "periods_per_year", "data_hash"]
    return pd.DataFrame(rows, columns=names).assign(events=[" ".join(f.calendars) for f in assets.values()])

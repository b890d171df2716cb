"""The `volgrid` command line: each command's arguments and help text, and the entry point `main`.

A command's work is in a module of its own in this package. That is imported only when the command runs, so that help
and errors do not wait for pandas to load.
"""

import os
import sys
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from volgrid.core.errors import VolgridError
from volgrid.core.processes import ONE_THREAD, available_cores, reduce_garbage_collection
from volgrid.core.wording import printable
from volgrid.io.limits import within_memory
from volgrid.resources import VERSION, bundled

if TYPE_CHECKING:
    from volgrid.pipeline.session import RunRequest

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
STUDY_HELP = "A YAML file, or demo, equity, equity_published, copper_daily, copper_hourly, harq or learners."
DataDir = Annotated[Path | None, typer.Option(help="The folder that the assets' paths start from.")]
PriceFiles = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="A price file, or several parts of one series.")
]
Assignments = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="An asset setting.")]
Cores = Annotated[int | None, typer.Option(min=1, help="Jobs at a time. Default: all cores.")]
Refresh = Annotated[bool, typer.Option("--refresh", help="Download the study's tickers again.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, with fractions in place of percentages.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the results of another study of this name.")]


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"volgrid {VERSION}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", is_eager=True, callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Find which model forecasts an asset's volatility best."""


def _request(study: str, data_dir: Path | None, overwrite: bool) -> "RunRequest":
    print(f"Reading {study} and its prices.", file=sys.stderr, flush=True)
    from volgrid.pipeline.session import RunRequest
    from volgrid.study.definition import find_study

    return RunRequest(find_study(study), data_dir, overwrite)


@app.command()
def run(
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[STUDY] [-- SNAKEMAKE_ARGS]", help=STUDY_HELP)
    ] = None,
    cores: Cores = None,
    data_dir: DataDir = None,
    refresh: Refresh = False,
    slurm: Annotated[bool, typer.Option("--slurm", help="Submit the jobs to SLURM.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Run a study, or what has changed in it. The default is the demo."""
    if not arguments or arguments[0].startswith("-"):
        arguments = ["demo", *(arguments or [])]
    study, *snakemake_args = arguments
    if slurm:
        snakemake_args += ["--profile", str(bundled("profiles/slurm"))]
    request = _request(study, data_dir, overwrite)
    from volgrid.cli.run_study import run_study

    run_study(request, cores, refresh, snakemake_args)


@app.command()
def update(
    study: Annotated[str, typer.Argument(help=STUDY_HELP)],
    cores: Cores = None,
    data_dir: DataDir = None,
    refresh: Refresh = False,
    overwrite: Overwrite = False,
    json: Json = False,
    as_of: Annotated[
        datetime | None,
        typer.Option(
            formats=["%Y-%m-%d"],
            metavar="DATE",
            help="The day whose close is expected. Later rows are not used. Default: each market's last close by now.",
        ),
    ] = None,
) -> None:
    """Forecast from a study's newest prices, and keep a dated copy in its ledger.

    The exit status is 0 if all is up to date, 3 if something needs attention, and 1 if nothing was issued.
    """
    request = _request(study, data_dir, overwrite)
    from volgrid.cli.update import update_study

    update_study(request, as_of.date() if as_of else None, cores or available_cores(), refresh, json)


@app.command()
def check(
    files: PriceFiles,
    csv: Annotated[bool, typer.Option("--csv", help="Print only the cleaned bars.")] = False,
    lists_all: Annotated[bool, typer.Option("--all", help="List every symbol of a large file.")] = False,
    assignments: Assignments = None,
) -> None:
    """Show what is read from a price file, and what is suspect."""
    from volgrid.cli.assignments import file_asset, parse_assignments
    from volgrid.cli.check import check

    check(file_asset(files, parse_assignments(assignments)), csv, lists_all)


@app.command()
def init(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Price files, one for each asset.")],
    output: Annotated[Path, typer.Option(help="The study file to create.")] = Path("study.yaml"),
    assignments: Assignments = None,
) -> None:
    """Write a commented study that suits these price files."""
    from volgrid.cli.assignments import parse_assignments
    from volgrid.cli.init import init

    init(files, parse_assignments(assignments), output)


@app.command()
def forecast(
    files: PriceFiles,
    model: Annotated[str, typer.Option(help="A model kind, or file.py:Class.")] = "pooled",
    estimator: Annotated[
        str | None, typer.Option(help="The variance estimator. Default: close, or realized without prices.")
    ] = None,
    min_train: Annotated[int, typer.Option(help="Periods before the first forecast, as in a study.")] = 750,
    horizons: Annotated[str, typer.Option(help="Periods ahead, such as 1,10. Default: a day, a week, a month.")] = "",
    levels: Annotated[str, typer.Option(help="Tail probabilities of VaR and ES. Default: 0.01,0.025,0.05.")] = "",
    events: Annotated[list[Path] | None, typer.Option(help="A calendar of events, such as results days.")] = None,
    short: Annotated[bool, typer.Option("--short", help="Give the VaR and ES of a short position.")] = False,
    json: Json = False,
    assignments: Assignments = None,
    model_assignments: Annotated[
        list[str] | None, typer.Option("--model-set", metavar="KEY=VALUE", help="A setting of the model.")
    ] = None,
) -> None:
    """Forecast volatility, VaR and ES from the last bar of a file, or of each symbol in it."""
    from volgrid.cli.assignments import parse_assignments
    from volgrid.cli.forecast import ForecastOptions, forecast

    forecast_options = ForecastOptions(
        model=model,
        estimator=estimator,
        min_train=min_train,
        horizons=_parse_numbers("--horizons", horizons, int),
        levels=_parse_numbers("--levels", levels, float),
        model_settings=parse_assignments(model_assignments),
        events=events or [],
        is_short=short,
    )
    forecast(files, parse_assignments(assignments), forecast_options, json)


def _parse_numbers(option: str, text: str, number_type: Callable[[str], Any]) -> list[Any]:
    try:
        return [number_type(part) for part in text.replace(",", " ").split()]
    except ValueError:
        expected = "whole numbers" if number_type is int else "numbers"
        raise VolgridError(f"{option} takes {expected} with commas between (got {text})") from None


@app.command()
def audit(study: Annotated[str, typer.Argument(help=STUDY_HELP)], data_dir: DataDir = None) -> None:
    """Test a study's models for look-ahead, on its own data."""
    from volgrid.cli.audit import audit
    from volgrid.study.definition import find_study, load_study

    audit(load_study(find_study(study), data_dir))


@app.command()
def train(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files of many assets' prices, or studies.")],
    output: Annotated[Path, typer.Option(help="The file of weights to create.")] = Path("weights.npz"),
    steps: Annotated[int, typer.Option(min=1, help="The most training steps for each year.")] = 2000,
    data_dir: DataDir = None,
    assignments: Assignments = None,
) -> None:
    """Train weights for the model pooled on your own assets, one set for each year."""
    from volgrid.cli.assignments import parse_assignments
    from volgrid.cli.train import train

    train(files, parse_assignments(assignments), data_dir, output, steps)


@app.command()
def models(kind: Annotated[str | None, typer.Argument(help="A model to describe.")] = None) -> None:
    """List the models, or describe one and its settings."""
    from volgrid.cli.reference import print_models

    print_models(kind)


@app.command()
def schema() -> None:
    """Print the JSON schema of a study file, with which an editor completes and checks its keys."""
    from volgrid.cli.schema import study_schema

    print(study_schema())


def main() -> None:
    """Run the command line. A fault in the user's files or settings is printed without a traceback."""
    os.environ.update(ONE_THREAD)
    reduce_garbage_collection()
    try:
        with within_memory():
            app()
    except (VolgridError, OSError) as error:
        sys.exit(printable(f"Error: {error}"))

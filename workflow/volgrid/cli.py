"""The command line. Each command imports what it needs when it runs, so that help and errors come quickly."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from volgrid.errors import VolgridError
from volgrid.pipeline.job import spare_the_collector
from volgrid.resources import bundled

app = typer.Typer(
    help="Find which model forecasts an asset's volatility best.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
STUDY_HELP = "A YAML file, or demo, equity, equity_published, copper_daily or copper_hourly."
DataDir = Annotated[Path | None, typer.Option(help="The folder that the assets' paths start from.")]
Parts = Annotated[list[Path], typer.Argument(metavar="FILE...", help="A price file, or several parts of one series.")]
Assignments = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="An asset setting.")]


@app.command()
def run(
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[STUDY] [-- SNAKEMAKE_ARGS]", help=STUDY_HELP)
    ] = None,
    cores: Annotated[int | None, typer.Option(min=1, help="Jobs at a time. Default: all cores.")] = None,
    data_dir: DataDir = None,
    refresh: Annotated[bool, typer.Option("--refresh", help="Download the study's tickers again.")] = False,
    slurm: Annotated[bool, typer.Option("--slurm", help="Submit the jobs to SLURM.")] = False,
) -> None:
    """Run a study, or what has changed in it. The default is the demo."""
    from volgrid.commands.run import run

    study, *passed = arguments if arguments and not arguments[0].startswith("-") else ["demo", *(arguments or [])]
    profile = ["--profile", str(bundled("profiles/slurm"))] if slurm else []
    run(study, cores, data_dir, refresh, [*passed, *profile])


@app.command()
def check(
    files: Parts,
    csv: Annotated[bool, typer.Option("--csv", help="Print only the cleaned bars.")] = False,
    assignments: Assignments = None,
) -> None:
    """Show what is read from a price file, and what is suspect."""
    from volgrid.commands.check import check
    from volgrid.commands.shared import file_asset, parse_assignments

    check(file_asset(files, parse_assignments(assignments or [])), csv)


@app.command()
def init(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Price files, one for each asset.")],
    output: Annotated[Path, typer.Option(help="The study file to create.")] = Path("study.yaml"),
    assignments: Assignments = None,
) -> None:
    """Write a commented study that suits these price files."""
    from volgrid.commands.init import init
    from volgrid.commands.shared import parse_assignments

    init(files, parse_assignments(assignments or []), output)


@app.command()
def forecast(
    files: Parts,
    model: Annotated[str, typer.Option(help="A model kind, or file.py:Class.")] = "blend",
    estimator: Annotated[str, typer.Option(help="The variance estimator.")] = "close",
    min_train: Annotated[int, typer.Option(help="Periods before the first forecast, as in a study.")] = 750,
    json: Annotated[bool, typer.Option("--json", help="Print JSON, with fractions in place of percentages.")] = False,
    assignments: Assignments = None,
) -> None:
    """Forecast volatility, VaR and ES from a file's last bar."""
    from volgrid.commands.forecast import current_forecast, print_forecast
    from volgrid.commands.shared import file_asset, parse_assignments

    asset = file_asset(files, parse_assignments(assignments or []))
    print_forecast(current_forecast(asset, model, estimator, min_train), json)


@app.command()
def audit(study: Annotated[str, typer.Argument(help=STUDY_HELP)], data_dir: DataDir = None) -> None:
    """Test a study's models for look-ahead, on its own data."""
    from volgrid.commands.audit import audit
    from volgrid.study import find_study, load_study

    audit(load_study(find_study(study), data_dir))


@app.command()
def models(kind: Annotated[str | None, typer.Argument(help="A kind to explain in full.")] = None) -> None:
    """List the model kinds and their settings."""
    from volgrid.commands.reference import print_models

    print_models(kind)


def main() -> None:
    # As in the jobs: the matrices are small, and one thread gives the same sums on any core count.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    spare_the_collector()
    try:
        app()
    except (VolgridError, OSError) as error:
        sys.exit(f"Error: {error}")

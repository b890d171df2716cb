"""The settings of a study that say how its forecasts are scored, tested and ranked.

`Scoring` is a base class of the study file's settings, and holds the settings of the losses, tests and backtests.
The fields' descriptions are shown to users, in docs/settings.md and the JSON schema.
"""

from collections.abc import Collection
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from volgrid.core.errors import VolgridError
from volgrid.core.settings import BooleanOrNames, EndTime, Name, Settings, StartTime, as_list, unknown_name_message
from volgrid.evaluation.loss_choice import LossSpec, RankingLossSetting, RobustLossSetting, name_in_tables
from volgrid.risk.risk_settings import Horizons, RiskSettings

# The group of the leaderboard that ranks all estimators together, except the rolling ones.
OVERALL = "overall"
# The name under which the table `robustness` lists the study's own settings.
MAIN_VARIANT = "main"
# A training window is a number of periods that rolls forward, or all the data so far.
Window = PositiveInt | Literal["expanding"]
# A test uses the equal-weighted cosine long-run variance, which holds its size better, or has its textbook form.
FormOfTest = Literal["ewc", "classic"]


class Regime(Settings):
    """A span of target dates that is scored on its own."""

    name: Name = Field(description="The regime's name.")
    start: StartTime | None = Field(default=None, description="The first date.")
    end: EndTime | None = Field(default=None, description="The last date.")

    @model_validator(mode="after")
    def _check_dates_are_ordered(self) -> Self:
        if (self.start or datetime.min) > (self.end or datetime.max):
            raise ValueError("start comes after end")
        return self


class Variant(Settings):
    """The study again with some settings changed, for the table `robustness`. A key left out keeps its value."""

    name: Name = Field(description="The variant's name.")
    window: Window | None = Field(default=None, description="A rolling window's periods, or `expanding`.")
    min_train: int | None = Field(default=None, ge=60, description="Periods before the first forecast.")
    refit_every: PositiveInt | None = Field(default=None, description="Periods between the refits of every model.")
    target: Literal["point", "mean"] | None = Field(default=None, description="The kind of target.")
    test_start: StartTime | None = Field(default=None, description="The first target scored.")
    test_end: EndTime | None = Field(default=None, description="The last target scored.")


# The variant that changes nothing.
MAIN = Variant(name=MAIN_VARIANT)


class Scoring(Settings):
    horizons: Horizons = Field(default=(1, 5, 22), min_length=1, description="The horizons to score, in periods.")
    test_start: StartTime | None = Field(
        default=None, description="The first target scored. Default: each asset's last 20%."
    )
    target: Literal["mean", "point"] = Field(
        default="mean",
        description="What a forecast h periods ahead is scored against: the mean over t+1 to t+h, or period t+h.",
    )
    benchmark: Name = Field(default="log_har", description="The model that ratios and tests compare with.")
    regimes: tuple[Regime, ...] = Field(default=(), description="Date spans to score, besides `calm` and `turbulent`.")
    loss: RankingLossSetting = Field(
        default="qlike",
        description="What ranks the models: `qlike`, `mse`, `mae`, `{patton: b}` or `file.py:function`.",
    )
    test_losses: Annotated[tuple[RobustLossSetting, ...], BeforeValidator(as_list)] = Field(
        default=(), description="The losses of the tests: any of `qlike`, `mse` and `{patton: b}`. Default: `loss`."
    )
    nested: tuple[tuple[Name, Name], ...] | None = Field(
        default=None,
        description="Pairs `[small, large]` of models for the Clark-West test. Default: from the models' kinds.",
    )
    dm_test: FormOfTest = Field(default="ewc", description="The Diebold-Mariano test's long-run variance.")
    mcs_size: float = Field(default=0.10, gt=0, lt=1, description="The size of the model confidence set's tests.")
    mcs_test: FormOfTest = Field(
        default="ewc", description="The form of the model confidence set, and of the table `spa`."
    )
    mcs_statistic: Literal["range", "max"] = Field(
        default="range", description="Its statistic: over pairs, or against the mean."
    )
    mcs_block: PositiveInt | None = Field(
        default=None, description="Its bootstrap's block length. Default: from the sample."
    )
    mcs_draws: int = Field(default=1000, ge=100, le=20_000, description="Its bootstrap's resamples.")
    mcs_seed: int = Field(default=0, ge=0, description="Its bootstrap's seed.")
    conditional_test: FormOfTest = Field(default="ewc", description="The form of the Giacomini-White test.")
    calibration_test: FormOfTest = Field(
        default="ewc", description="The form of the Mincer-Zarnowitz regression and its test."
    )
    horizons_test: FormOfTest = Field(default="ewc", description="The form of Quaedvlieg's tests over all horizons.")
    direction_test: FormOfTest = Field(default="ewc", description="The form of the test of directional accuracy.")
    quantile_test: Literal["simulated", "classic"] = Field(
        default="simulated", description="The p-value of the dynamic quantile test."
    )
    importance: BooleanOrNames = Field(
        default=True,
        description="Walk each model again without each predictor and calendar, for the table `importance`. "
        "A list limits that to those models, and also leaves out each of their own terms.",
    )
    risk: RiskSettings = Field(default_factory=RiskSettings, description="Settings of the risk backtests.")
    variants: tuple[Variant, ...] = Field(default=(), max_length=20, description="Robustness checks.")
    replicates: Literal["equity", "copper_daily", "copper_hourly"] | None = Field(
        default=None, description="The published results to set beside this study's."
    )

    @model_validator(mode="after")
    def _check_names_are_distinct(self) -> Self:
        regime_names = ["calm", "turbulent", *(regime.name for regime in self.regimes)]
        if len(set(regime_names)) < len(regime_names):
            raise ValueError("regimes need distinct names, other than calm and turbulent")
        variant_names = [MAIN_VARIANT, *(variant.name for variant in self.variants)]
        if len(set(variant_names)) < len(variant_names):
            raise ValueError(f"variants need distinct names, other than {MAIN_VARIANT}")
        return self

    @property
    def loss_name(self) -> str:
        """Return the name that the tables use for `loss`, the loss that ranks the models."""
        return name_in_tables(self.loss)

    @property
    def tested_losses(self) -> dict[str, LossSpec]:
        """Map names to the losses that the tables `dm`, `mcs`, `spa` and `multi_horizon` test.

        They are `loss`, followed by `test_losses`. The exception is a `loss` of QLIKE, the default, with a list of
        `test_losses` that omits QLIKE: then only the listed losses are tested.
        """
        listed = {name_in_tables(loss): loss for loss in self.test_losses}
        omits_qlike = self.loss == "qlike" and listed and "qlike" not in listed
        return listed if omits_qlike else {self.loss_name: self.loss} | listed

    @property
    def outlook_horizons(self) -> list[int]:
        """Return the horizons at which VaR and ES are reported, and therefore backtested."""
        return sorted({*self.horizons, *self.risk.horizons})

    def check_nested(self, models: Collection[str]) -> None:
        """Refuse a pair in `nested` that is not two of the study's models."""
        for small, large in self.nested or ():
            if small == large:
                raise VolgridError(f"nested: a pair needs two different models, not {small} twice")
            for name in (small, large):
                if name not in models:
                    raise VolgridError(f"nested: {unknown_name_message('model', name, models)}")

"""The settings that change how results are shown, and never a number."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from volgrid.settings import Settings, as_list

Label = Annotated[str, Field(min_length=1, max_length=60)]
Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]


class Selection(Settings):
    """The models and assets that figures show. A caption says what its figure leaves out."""

    models: Names = Field((), description="The models in every figure, beside the benchmark. Default: all that fit.")
    assets: Names = Field((), description="The assets that get figures and tables of their own. Default: the first 3.")


class Display(Settings):
    labels: dict[str, Label] = Field(
        default_factory=dict, description="What figures and paper tables call a model, an asset or an estimator."
    )
    figures: Selection = Field(default_factory=Selection, description="The models and assets that figures show.")

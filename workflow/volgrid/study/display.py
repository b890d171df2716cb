"""The keys of a study file that change how results are shown, and never a number.

`StudyFile` inherits them. They stand apart so that changing one reruns only the figures, the paper and the report.
"""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from volgrid.core.settings import Settings, as_list

# A longer label would crowd a legend or a table's heading.
MAX_LABEL_CHARACTERS = 40


def _check_labels(labels: dict[str, str]) -> dict[str, str]:
    name_by_label: dict[str, str] = {}
    for name, label in labels.items():
        if not label.isprintable() or not label.strip():
            raise ValueError(f"the label of {name} must be one line of visible text")
        if label in name_by_label:
            raise ValueError(
                f"{name_by_label[label]} and {name} have the same label, so a reader could not tell them apart"
            )
        name_by_label[label] = name
    return labels


Labels = Annotated[dict[str, Annotated[str, Field(max_length=MAX_LABEL_CHARACTERS)]], AfterValidator(_check_labels)]
Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]


class Selection(Settings):
    """The models and assets that figures show. A caption says what its figure leaves out."""

    models: Names = Field(
        default=(), description="The models in every figure, beside the benchmark. Default: the best."
    )
    assets: Names = Field(
        default=(), description="The assets that get figures and tables of their own. Default: the first 3."
    )


class Display(Settings):
    """The keys of a study file that figures and paper tables read."""

    labels: Labels = Field(
        default_factory=dict, description="What figures and paper tables call a model, an asset or an estimator."
    )
    groups: dict[str, Names] = Field(
        default_factory=dict,
        description="Sets of assets that the report compares, as in `{banks: [JPM, BAC]}`. Default: the markets.",
    )
    figures: Selection = Field(default_factory=Selection, description="The models and assets that figures show.")

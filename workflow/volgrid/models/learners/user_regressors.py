"""Learners whose scikit-learn regressor the user supplies: by its import path in a study, or as an object in Python.

These classes only find, check and copy the regressor. `Learner` fits it and turns its predictions into forecasts.
"""

import importlib
import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from volgrid.core.files import file_digest
from volgrid.models.learners.base_learner import Learner


def is_regressor(candidate: object) -> bool:
    """Return whether a class or an object has scikit-learn's interface, without importing scikit-learn."""
    return all(hasattr(candidate, method) for method in ("fit", "predict", "get_params"))


def _parse_option(value: object) -> object:
    """Turn text such as "1e-3", "True" or "None" into the value that it spells, and leave anything else as it is.

    The command line gives every value as text, and YAML reads 1e-3 as text too.
    """
    if isinstance(value, str):
        with suppress(ValueError):
            return json.loads(value.lower().replace("none", "null"))
    return value


class Regressor(Learner):
    """Any scikit-learn regressor. `kind: "sklearn.svm:SVR"` is short for this, with its options as further keys."""

    source: str = Field(default="sklearn.linear_model:LinearRegression", description="The class, as `module:Class`.")
    options: dict[str, Annotated[Any, BeforeValidator(_parse_option)]] = Field(
        default={}, description="The class's own parameters."
    )

    def __hash__(self) -> int:
        # pydantic's own hash would fail on the dictionary of options.
        return hash(repr(self))

    @model_validator(mode="after")
    def _check_regressor(self) -> Self:
        from sklearn.base import is_classifier

        if is_classifier(self.regressor(gap=0)):
            raise ValueError("this is a classifier; a variance needs a regressor")
        return self

    def prototype(self) -> Any:
        """Return an unfitted regressor with the user's options. It raises ValueError, which pydantic reports."""
        module, _, name = self.source.partition(":")
        try:
            regressor_class = getattr(importlib.import_module(module), name, None)
        except (ImportError, TypeError) as error:
            raise ValueError(
                f"{module} cannot be imported ({error}); a file of your own is written file.py:Class"
            ) from None
        if not (isinstance(regressor_class, type) and is_regressor(regressor_class)):
            raise ValueError(f"{module} has no scikit-learn regressor {name}")
        try:
            return regressor_class(**self.options)
        except TypeError as error:
            raise ValueError(str(error)) from None

    def regressor(self, gap: int) -> Any:
        """Return a copy of the prototype in which every unset `random_state`, also inside a pipeline, is the seed."""
        from sklearn.base import clone

        copy = clone(self.prototype())
        unseeded = [key for key, value in copy.get_params().items() if key.endswith("random_state") and value is None]
        return copy.set_params(**dict.fromkeys(unseeded, self.seed))

    @property
    def source_file(self) -> str:
        """The file that defines the regressor's class."""
        return str(sys.modules[type(self.prototype()).__module__].__file__)

    def dependency_versions(self) -> list[str]:
        library = sys.modules[type(self.prototype()).__module__.partition(".")[0]]
        return [str(getattr(library, "__version__", "")), file_digest(Path(self.source_file))]


class GivenRegressor(Regressor):
    """A regressor that was passed as an object. The object itself is never fitted."""

    # The tables of settings show the object's repr, on one line.
    given: Annotated[Any, PlainSerializer(lambda regressor: " ".join(repr(regressor).split()))]

    def prototype(self) -> Any:
        from sklearn.base import clone

        return clone(self.given).set_params(**self.options)

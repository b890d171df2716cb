"""The model kinds, and models from users' own files."""

import importlib.util
import sys
from functools import cache
from pathlib import Path
from types import ModuleType

from volgrid.errors import VolgridError
from volgrid.files import file_digest
from volgrid.models import arima, blend, garch, har, imported, naive, realized_garch
from volgrid.models.base import Model
from volgrid.models.networks import kinds as networks
from volgrid.settings import unknown

BENCHMARK = "log_har"
KINDS: dict[str, type[Model]] = {
    "blend": blend.Blend,
    "log_har": har.LogHar,
    "har": har.Har,
    "har_wls": har.WeightedHar,
    "leverage_har": har.LeverageHar,
    "harq": har.HarQ,
    "shar": har.SemivarianceHar,
    "arima": arima.Arima,
    "garch": garch.Garch,
    "gjr_garch": garch.GjrGarch,
    "realized_garch": realized_garch.RealizedGarch,
    "ewma": naive.Ewma,
    "no_change": naive.NoChange,
    "rnn": networks.Rnn,
    "lstm": networks.Lstm,
    "gru": networks.Gru,
    "cnn_lstm": networks.CnnLstm,
    "transformer": networks.Transformer,
    "patchtst": networks.PatchTst,
    "imported": imported.Imported,
}


def plugin_file(kind: str) -> Path | None:
    """The file of a kind written as `file.py:Class`."""
    file, _, _ = kind.rpartition(":")
    return Path(file) if file.endswith(".py") else None


def model_class(kind: str) -> type[Model]:
    file = plugin_file(kind)
    if file is None:
        if kind not in KINDS:
            raise VolgridError(unknown("model kind", kind, KINDS) + " (your own is written as file.py:Class)")
        return KINDS[kind]
    if not file.is_file():
        raise VolgridError(f"there is no file {file}; a model's file is relative to the study file")
    name = kind.rpartition(":")[2]
    found = getattr(_load(file, file_digest(file)), name, None)
    if not (isinstance(found, type) and issubclass(found, Model)):
        raise VolgridError(f"{file} has no class {name} that extends volgrid.models.base.Model")
    return found


@cache
def _load(file: Path, content: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"volgrid_plugin_{content[:12]}", file)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(file.parent))
    try:
        # Compiled here because cached bytecode misses an edit that keeps the file's size and time.
        exec(compile(file.read_bytes(), file, "exec"), module.__dict__)
    except Exception as error:
        raise VolgridError(f"{file} cannot be imported: {type(error).__name__}: {error}") from error
    return module

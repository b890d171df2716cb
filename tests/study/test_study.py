"""A bad study or file ends in a short message, before any fit."""

import pytest

from helpers import session_of, write_prices, write_study
from volgrid.core.errors import VolgridError
from volgrid.pipeline.session import known_failures
from volgrid.resources import bundled
from volgrid.study.definition import load_study

FAULTS = [
    ({"horizon": [1]}, "unknown key 'horizon'; did you mean 'horizons'"),
    ({"models": ["grach"]}, "did you mean 'garch'"),
    ({"models": [{"name": "wide", "kind": "lstm", "unit": 4}]}, "model wide: unknown key 'unit'; did you mean 'units'"),
    ({"models": ["har", "har"]}, "used twice"),
    ({"models": [{"name": "lstm", "lookback": 190}]}, "raise min_train"),
    ({"models": ["harq"]}, "needs the measure quarticity"),
    ({"models": [{"name": "m", "kind": "absent.py:M"}]}, "no file .*absent.py"),
    ({"estimators": ["parkinsons"]}, "did you mean 'parkinson'"),
    ({"estimators": [{"name": "overall", "kind": "yang_zhang"}]}, "cannot be called overall"),
    ({"estimators": ["realized"]}, "needs intraday bars"),
    ({"assets": ["absent"]}, "absent.csv: there is no such file"),
    ({"assets": ["closes"]}, "closes .*parkinson.: the file has no high or low"),
    ({"assets": [{"name": "a", "strat": "2001-01-01"}]}, "did you mean 'start'"),
    ({"assets": ["s&p_500"]}, "use 's_p_500'"),
    ({"assets": ["^GSPC"]}, "use 'GSPC'"),
    ({"assets": ["HG=F"]}, "use 'HG_F'"),
    ({"assets": ["../a"]}, "cannot be a name"),
    ({"assets": [600519]}, "put it in quotes"),
    ({"models": [{"name": "=1+1", "kind": "har"}]}, "cannot be a name"),
    ({"regimes": [{"name": "<b>50%"}]}, "use 'b_50'"),
    ({"min_train": 495}, "too short: 500 periods.*lower min_train"),
    ({"horizons": [1, 30]}, "above max_horizon .*max_horizon: 30"),
    ({"horizons": [0]}, "horizons .entry 1.: should be greater than 0"),
    ({"test_start": "2030-01-01"}, "earlier test_start"),
    ({"test_start": 2002}, "full date"),
    ({"risk": {"levels": [5]}}, "risk.levels"),
    ({"risk": {"horizons": [10]}}, "above max_horizon"),
    ({"assets": [{"path": "a.csv", "symbols": [7]}]}, "put it in quotes"),
    ({"assets": [{"name": "a", "overrides": {"X": {}}}]}, "needs `symbols`"),
    ({"assets": [{"path": "a.csv", "symbols": "all", "overrides": {"X": {"strat": 1}}}]}, "for X: unknown key 'strat'"),
    ({"models": [{"kind": "combination", "of": ["grach"]}, "garch"]}, "did you mean 'garch'"),
    ({"models": [{"kind": "har", "candidates": [{"lags": [1]}]}]}, "takes 2 to"),
    ({"predictors": [{"name": "a", "lag": 10**12}]}, "less than or equal to 1000"),
    ({"events": ["absent"]}, "events absent"),
    ({"portfolios": [{"name": "book", "weights": {"b": 1}}]}, "unknown symbol 'b'"),
    ({"variants": [{"name": "short", "window": 30}]}, "raise min_train"),
]


@pytest.mark.parametrize(("changes", "message"), FAULTS)
def test_faults_say_what_to_change(tmp_path, monkeypatch, changes, message):
    monkeypatch.chdir(tmp_path)
    write_prices(tmp_path / "a.csv")[["time", "close"]].to_csv(tmp_path / "closes.csv", index=False)
    with pytest.raises(VolgridError, match=message) as fault:
        with session_of(write_study(tmp_path, **changes)) as session:
            stored, _ = session.prepare(1)
        raise VolgridError(known_failures(stored)["reason"][0])
    assert len(str(fault.value).replace(str(tmp_path), "")) < 250


@pytest.mark.parametrize(
    ("text", "message"), [("name: [", "not valid YAML"), ("", "mapping"), ("name: a\nname: b", "line 2 repeats")]
)
def test_broken_yaml(tmp_path, text, message):
    (tmp_path / "study.yaml").write_text(text)
    with pytest.raises(VolgridError, match=message):
        load_study(tmp_path / "study.yaml")


def test_the_benchmark_is_added_and_paths_follow_the_study_or_the_data_dir(tmp_path):
    study = load_study(write_study(tmp_path, refit_every=5, models=["har", {"name": "garch", "refit_every": 9}]))
    refits = {name: spec.model.refit_every for name, spec in study.models.items()}
    assert refits == {"log_har": 5, "har": 5, "garch": 9}
    assert study.assets["a"].path == (str(tmp_path / "a.csv"),)
    assert load_study(tmp_path / "study.yaml", tmp_path / "d").assets["a"].path == (str(tmp_path / "d/a.csv"),)


@pytest.mark.parametrize("path", sorted(bundled("config").glob("*.yaml")), ids=lambda path: path.stem)
def test_bundled_studies_load(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = load_study(path)
    assert study.settings.name == path.stem
    assert all(asset.sample or asset.path[0].startswith(str(tmp_path / "data")) for asset in study.assets.values())

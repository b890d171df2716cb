import pandas as pd
import pytest
import yfinance

from helpers import read, write_study
from volgrid.errors import VolgridError
from volgrid.io.yahoo import download
from volgrid.pipeline.session import fetch_prices
from volgrid.study import load_study


def history(days):
    today = pd.Timestamp.now("Asia/Tokyo").normalize()
    prices = {"Open": 10.0, "High": 12.0, "Low": 9.0, "Close": 11.0, "Adj Close": 5.5, "Volume": 1}
    return pd.DataFrame(prices, pd.date_range(end=today, periods=days, name="Date"))


@pytest.fixture
def yahoo(monkeypatch):
    """The replies to give, in order."""
    replies = []

    def reply(ticker, **options):
        assert (options["period"], options["auto_adjust"]) == ("max", False)
        if isinstance(replies[0], Exception):
            raise replies.pop(0)
        return replies.pop(0)

    monkeypatch.setattr(yfinance.Ticker, "history", reply)
    return replies


def test_downloads_once_without_todays_bar_and_again_on_request(tmp_path, yahoo):
    study = load_study(write_study(tmp_path, assets=[{"name": "a", "ticker": "HG=F"}]))
    yahoo += [history(30), history(40)]
    fetch_prices(study)
    fetch_prices(study)
    bars, _ = read(tmp_path / "a.csv")
    assert bars["time"].dt.date.tolist() == list(history(30).index.date[:-1])
    assert bars["high"][0] == 6
    fetch_prices(study, refresh=True)
    assert len(read(tmp_path / "a.csv")[0]) == 39


@pytest.mark.parametrize("bad", [pd.DataFrame(), ConnectionError("offline"), history(5)])
def test_a_bad_reply_never_replaces_the_file(tmp_path, yahoo, bad):
    yahoo += [history(30), bad]
    download("X", tmp_path / "a.csv")
    before = (tmp_path / "a.csv").read_bytes()
    with pytest.raises(VolgridError, match="unchanged"):
        download("X", tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_bytes() == before


def test_a_refresh_never_replaces_the_users_own_file(tmp_path, yahoo):
    (tmp_path / "a.csv").write_text("date,close\n2020-01-02,1\n")
    yahoo.append(history(30))
    with pytest.raises(VolgridError, match="your own file"):
        download("X", tmp_path / "a.csv")


def test_offline_the_message_names_the_file_to_supply(tmp_path, yahoo):
    yahoo.append(pd.DataFrame())
    with pytest.raises(VolgridError, match=r"supply daily prices .* as .*a\.csv"):
        download("X", tmp_path / "a.csv")
    assert not list(tmp_path.iterdir())

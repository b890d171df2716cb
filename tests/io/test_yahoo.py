"""Downloads from a mocked Yahoo never lose data, and never replace a file that the user supplied."""

import pandas as pd
import pytest
import yfinance
from simulation import garch_bars

import volgrid
from helpers import read, run_jobs, table, write_study
from volgrid.core.errors import VolgridError
from volgrid.io.yahoo import download, ensure_download, has_closed


def history(days):
    today = pd.Timestamp.now("UTC").normalize()
    prices = {"Open": 10.0, "High": 12.0, "Low": 9.0, "Close": 11.0, "Adj Close": 5.5, "Volume": range(1, days + 1)}
    return pd.DataFrame(prices, pd.date_range(end=today, periods=days, name="Date"))


@pytest.fixture
def yahoo(monkeypatch):
    """Mock Yahoo. A test appends the replies, or the exceptions, that it should give in turn."""
    replies = []

    def reply(ticker, **options):
        assert (options["period"], options["auto_adjust"]) == ("max", False)
        if isinstance(replies[0], Exception):
            raise replies.pop(0)
        return replies.pop(0)

    monkeypatch.setattr(yfinance.Ticker, "history", reply)
    return replies


def test_downloads_once_without_todays_bar_and_again_on_request(tmp_path, yahoo):
    yahoo += [history(30), history(40)]
    ensure_download("BTC-USD", tmp_path / "a.csv")
    ensure_download("BTC-USD", tmp_path / "a.csv")
    bars, _ = read(tmp_path / "a.csv")
    assert bars["time"].dt.date.tolist() == list(history(30).index.date[:-1])
    assert bars["high"][0] == 6
    ensure_download("BTC-USD", tmp_path / "a.csv", refresh=True)
    assert len(read(tmp_path / "a.csv")[0]) == 39


@pytest.mark.parametrize("bad", [pd.DataFrame(), ConnectionError("offline"), history(5).shift(-99, "D")])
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


def test_another_ticker_replaces_a_download_or_stops(tmp_path, yahoo):
    yahoo += [history(30), ConnectionError("offline"), history(5)]
    ensure_download("X", tmp_path / "a.csv")
    with pytest.raises(VolgridError, match="holds X"):
        ensure_download("Y", tmp_path / "a.csv")
    ensure_download("Y", tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv")["Ticker"].tolist() == ["Y"] * 4


def test_the_users_own_file_is_used_whatever_the_ticker(tmp_path, yahoo):
    (tmp_path / "a.csv").write_text("Date,Close,Ticker\n2020-01-02,1,X\n")
    ensure_download("Y", tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().endswith("1,X\n")


def test_a_download_without_volume_refreshes(tmp_path, yahoo):
    day = f"{history(30).index[0]:%Y-%m-%d}"
    (tmp_path / "a.csv").write_text(f"Date,Open,High,Low,Close,Adj Close,Ticker\n{day},10,12,9,11,5.5,X\n")
    yahoo.append(history(30))
    ensure_download("X", tmp_path / "a.csv", refresh=True)
    assert read(tmp_path / "a.csv")[0]["volume"].tolist() == list(range(1, 30))


def test_days_that_yahoo_no_longer_gives_are_kept_and_rescaled(tmp_path, yahoo):
    century = history(102 * 365).iloc[::30]
    yahoo += [century, century.iloc[36:].assign(**{"Adj Close": 5.0})]
    download("X", tmp_path / "a.csv")
    download("X", tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv")["Adj Close"].tolist() == pytest.approx([5.0] * len(century))


@pytest.mark.parametrize(
    ("ticker", "local_time", "zone", "closed"),
    [
        ("SPY", "2024-06-05 15:59", "America/New_York", False),
        ("SPY", "2024-06-05 17:00", "America/New_York", True),
        ("HG=F", "2024-06-05 19:00", "America/New_York", False),
        ("HG=F", "2024-06-07 19:00", "America/New_York", True),
        ("EURUSD=X", "2024-06-07 20:00", "Europe/London", False),
        ("BTC-USD", "2024-06-07 23:00", "UTC", False),
    ],
)
def test_todays_bar_is_final_after_the_close(ticker, local_time, zone, closed):
    assert has_closed(ticker, pd.Timestamp(local_time, tz=zone)) == closed


@pytest.mark.parametrize("lost", [[20, 21, 22, 23], [26, 27, 28, 29], list(range(25))])
def test_days_that_a_reply_lacks_are_kept_and_rescaled_to_match_it(tmp_path, yahoo, lost):
    split = history(30) * [0.5, 0.5, 0.5, 0.5, 0.4, 1]
    yahoo += [history(30), split.drop(split.index[lost])]
    download("X", tmp_path / "a.csv")
    download("X", tmp_path / "a.csv")
    saved = pd.read_csv(tmp_path / "a.csv")
    assert saved["Date"].tolist() == list(split.index[:-1].strftime("%F"))
    assert saved[["High", "Close", "Adj Close"]].round(9).drop_duplicates().values.tolist() == [[6, 5.5, 2.2]]


def test_a_failed_refresh_names_its_cause_and_the_old_prices_are_used(tmp_path, monkeypatch):
    def limited(ticker, **options):
        if yfinance.config.debug.hide_exceptions:
            return pd.DataFrame()
        raise yfinance.exceptions.YFRateLimitError

    bars = garch_bars(500).set_index("time").rename(columns=str.title).assign(**{"Adj Close": lambda b: b["Close"]})
    monkeypatch.setattr(yfinance.Ticker, "history", lambda ticker, **options: bars)
    study = write_study(tmp_path, assets=[{"name": "a", "ticker": "X"}])
    run_jobs(study)
    losses = table(tmp_path, "losses")
    monkeypatch.setattr(yfinance.Ticker, "history", limited)
    run_jobs(study, refresh=True)
    pd.testing.assert_frame_equal(table(tmp_path, "losses"), losses)
    assert volgrid.load(tmp_path / "results/s").outlook["warnings"].str.contains("may be old.*Rate limited").all()
    assert yfinance.config.debug.hide_exceptions

"""`Results.plot` and `Results.write_report`, as a user calls them from Python or a notebook."""

import io

import pytest
from PIL import Image
from sklearn.linear_model import Ridge

import volgrid
from page_helpers import Run, panel


@pytest.fixture(scope="module")
def results():
    return Run(panel(a=400), models={"my_ridge": Ridge()}, horizons=[1], refit_every=250).results


def test_an_unknown_figure_name_gets_a_suggestion(results):
    with pytest.raises(volgrid.VolgridError, match="did you mean 'leaderboard'"):
        results.plot("leaderbord")


def test_a_report_of_model_objects_is_written_but_not_over_other_files(results, tmp_path):
    assert "my_ridge" in results.write_report(tmp_path / "new" / "mine.html").read_text()
    (tmp_path / "prices.csv").write_text("kept")
    with pytest.raises(volgrid.VolgridError, match=r"end its name in \.html"):
        results.write_report(tmp_path / "prices.csv")
    assert (tmp_path / "prices.csv").read_text() == "kept"


def test_a_loaded_run_shows_the_figures_that_it_has(results, tmp_path):
    root = results.save(tmp_path / "saved")
    with pytest.raises(volgrid.VolgridError, match="have no figures"):
        volgrid.load(root).plot()
    (root / "figures").mkdir()
    Image.new("RGB", (400, 200), "red").save(root / "figures" / "leaderboard.png")
    shown = Image.open(io.BytesIO(volgrid.load(root).plot()._repr_png_()))
    assert shown.width == 2 * shown.height and shown.getpixel((50, 50))[:3] == (255, 0, 0)

"""A page that is sent alone loses nothing, and tells nothing of the sender's folders."""

import shutil

import pytest

import gpufacade as gf
from gpufacade.datasets.synthetic import write_dataset
from gpufacade.report.evaluation import write_report
from gpufacade.report.selection import write_selection
from gpufacade.report.viewer import write_view


@pytest.fixture(scope="module")
def sender(tmp_path_factory):
    """A folder with the three pages, of a data set in which one photo is broken off."""
    folder = tmp_path_factory.mktemp("sender") / "a secret client"
    write_dataset(folder / "facades", 4, 0, shape=(96, 128))
    data = gf.open_dataset(folder / "facades", split="all")
    broken = data.samples[0].path
    broken.write_bytes(broken.read_bytes()[:1500])
    model = gf.FacadeModel.load("street")
    write_report(gf.evaluate(model, data), model, data, folder / "evaluation.html", "street")
    write_selection(gf.select_features(data, "annotated", folds=2, rounds=2), folder)
    write_view(data.samples[1].path, "photo", folder / "viewer.html", model)
    return folder


@pytest.mark.parametrize("name", ["evaluation.html", "selection.html", "viewer.html"])
def test_a_page_holds_no_folder_and_no_link_to_a_file(open_page, sender, name, tmp_path):
    assert sender.name not in (sender / name).read_text(encoding="utf-8")
    page = open_page(shutil.copy(sender / name, tmp_path / name))
    for address in page.eval_on_selector_all(
        "[href], [src]", "all => all.map(it => it.getAttribute('href') ?? it.getAttribute('src'))"
    ):
        assert address.startswith("data:") or page.locator(address).count() == 1


@pytest.mark.parametrize("name", ["evaluation.html", "selection.html"])
def test_a_skipped_photo_is_still_named_with_its_cause(open_page, sender, name):
    said = open_page(sender / name).text_content("details.warning li")
    assert said.startswith("images/facade_0000: facade_0000.jpg is damaged")


def test_the_tables_come_out_of_the_page_itself(open_page, sender, tmp_path):
    page = open_page(shutil.copy(sender / "selection.html", tmp_path / "alone.html"))
    for name in ("studies.csv", "ranking.csv", "rounds.csv", "kept.csv"):
        with page.expect_download() as download:
            page.get_by_role("link", name=name).click()
        assert download.value.suggested_filename == name
        assert download.value.path().read_bytes() == (sender / name).read_bytes()

import numpy as np
import pytest

import gpufacade as gf
from bench import streets as bench
from gpufacade.backend.stacks import Stack
from gpufacade.facades.objects import WindowScores
from gpufacade.facades.result import ClassMeanings, results_of
from gpufacade.facades.roles import find_roles
from gpufacade.facades.search.fitted import FITTED
from gpufacade.geometry.framing import Framing
from gpufacade.io.photos import decoded
from tests.datasets.builders import SHARED
from tests.facades import streets
from tests.facades.streets import Camera, Placed, house, result_of, seen

NAMES, SCORES = tuple(FITTED["margin_is_for"][:-2]), WindowScores(*FITTED["margin_is_for"][-2:])


def facade_of(distance=20, window_score=240, drawn=None):
    """As the default model would label it."""
    photo, classes = seen(Camera(0), Placed(drawn or house(3, 5), (-7.5, distance)))
    own = ["sky", "road", "building", "window", "door", "vegetation"]
    confidence = np.where(classes == streets.WINDOW, window_score, 240).astype(np.uint8)
    classes = np.array([NAMES.index(name) for name in own], np.uint8)[classes]
    meanings = ClassMeanings(NAMES, find_roles(NAMES, None), np.zeros((len(NAMES), 3)), SCORES)
    picture, labels = decoded(photo), (Stack.of([classes]), Stack.of([confidence]))
    [result] = results_of([picture], Stack.of([photo]), [Framing.whole(picture)], labels, meanings)
    [facade] = result.facades
    assert result.to_dict()["facade_ratio_margin"] == facade.ratio_margin
    return facade


def test_the_margin_grows_with_distance_and_with_doubt():
    margin = facade_of().ratio_margin
    assert 0.02 < margin < 0.07
    assert facade_of(distance=40).ratio_margin > margin + 0.005
    assert facade_of(window_score=180).ratio_margin > margin + 0.03


def test_a_ratio_whose_margin_would_be_too_wide_is_blank():
    glassy = house(3, 5)
    for top in (5, 65, 125):
        glassy.classes[top : top + 45, 5:-5] = streets.WINDOW
    facade = facade_of(window_score=180, drawn=glassy)
    assert facade.warnings == ("unsure_ratio",)
    assert (facade.window_to_wall_ratio, facade.ratio_margin, facade.storeys) == (None, None, 3)


def test_another_models_ratio_has_no_margin():
    [facade] = result_of(*seen(Camera(), Placed(house(3, 5), (-7.5, 20)))).facades
    assert facade.window_to_wall_ratio > 0 and facade.ratio_margin is None


@pytest.mark.backbone
@pytest.mark.real_data
def test_the_default_models_errors_are_mostly_within_their_margins():
    found = list(bench.ratios(bench.annotated_sets(SHARED, "test"), gf.FacadeModel.load().measure))
    errors = np.array([abs(it.facade.window_to_wall_ratio - it.truth) for it in found])
    margins = np.array([it.facade.ratio_margin for it in found])
    assert len(found) > 50 and errors.mean() < 0.05
    assert np.mean(errors <= margins) >= 0.8 and np.median(margins) <= 0.09

import numpy as np
import pytest

from gpufacade.backend.stacks import Stack
from gpufacade.facades.objects import DOOR, WINDOW, find_openings, find_others
from gpufacade.facades.roles import Roles
from gpufacade.geometry.framing import Framing
from gpufacade.io.photos import Decoded
from tests.emulator import machine
from tests.references import measure

SKY, WALL, GLASS, GATE = range(4)
ROLES = Roles(window=(GLASS,), door=(GATE,), wall=(WALL, GLASS, GATE))


def objects_in(classes, confidence=None):
    classes = [np.asarray(plane, np.uint8) for plane in classes]
    confidence = [np.full_like(it, 204) for it in classes] if confidence is None else confidence
    found = find_openings(Stack.of(classes), Stack.of(confidence), list(map(whole, classes)), ROLES)
    found = [pieces.found() for pieces in found]
    return [own.objects for own in found]


def whole(plane):
    return Framing.whole(Decoded(plane, plane.shape))


def wall(photos=1):
    return np.full((photos, 150, 200), WALL, np.uint8)


def test_each_photo_of_a_batch_gets_its_own_objects(each_backend):
    classes = wall(4)
    classes[0, 120:, 10:30] = classes[1, :30, 10:30] = classes[3, 5:25, 170:] = GLASS
    classes[0, 110:, 30:50] = GATE
    first, second, empty, last = objects_in([*classes[:2], classes[2, :9, :7], classes[3, :99]])
    assert first.boxes.tolist() == [[110, 30, 150, 50], [120, 10, 150, 30]]
    assert (first.areas.tolist(), first.scores.tolist()) == ([800, 600], [0.8, 0.8])
    assert second.polygons[0].tolist() == [[0, 10], [0, 30], [30, 30], [30, 10]]
    assert (empty.boxes.shape, last.boxes.tolist()) == ((0, 4), [[5, 170, 25, 200]])


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 1)])
@pytest.mark.parametrize(("only", "count"), [(WALL, 0), (GLASS, 1)])
def test_degenerate_photos(each_backend, shape, only, count):
    (found,) = objects_in(np.full((1, *shape), only))
    assert found.boxes.tolist() == [[0, 0, *shape]] * count


def test_merged_windows_part_where_confidence_dips_but_doors_do_not(each_backend):
    classes, confidence = wall(), np.full((1, 150, 200), 230, np.uint8)
    classes[0, 20:50, 20:62], classes[0, 100:, 20:62] = GLASS, GATE
    confidence[..., 40:42] = 150
    (found,) = objects_in(classes, confidence)
    assert found.boxes.tolist() == [[20, 20, 50, 40], [20, 42, 50, 62], [100, 20, 150, 62]]


def test_specks_and_scraps_are_no_objects():
    classes = wall()
    for left in (10, 50, 90):
        classes[0, 20:50, left : left + 20] = GLASS
    classes[0, 80:90, 10:20] = GLASS  # a sixth of a usual window
    classes[0, 100:140:4, 10:190:4] = GLASS  # so many that they would set what is usual
    assert objects_in(classes)[0].areas.tolist() == [600] * 3


def test_doors_are_the_connected_areas_of_scikit_image():
    blocks = np.random.default_rng(0).random((30, 40)) < 0.45
    mask = np.kron(blocks, np.ones((5, 5), bool))
    expected = measure.regionprops(measure.label(mask, connectivity=1))
    (found,) = objects_in([np.where(mask, GATE, WALL)])
    assert found.boxes.tolist() == [list(region.bbox) for region in expected]
    assert found.areas.tolist() == [region.area for region in expected]


def test_a_large_photo_gets_objects_in_its_own_pixels(each_backend):
    classes = np.full((1, 2001, 2500), WALL, np.uint8)
    classes[0, 300:900, 600:] = GLASS
    with machine.configured(checked=False):
        small, found = objects_in([np.full((2, 3), GATE), *classes])
    assert small.boxes.tolist() == [[0, 0, 2, 3]]
    assert found.boxes.tolist() == [[300, 600, 900, 2499]]  # in steps of three
    assert found.areas.tolist() == [600 * 1899]
    assert found.polygons[0].max(axis=0).tolist() == [900, 2499]


def test_objects_of_any_class_are_judged_among_their_own_kind(each_backend):
    classes = wall()
    classes[0, :100, :100], classes[0, 120:130, 10:20], classes[0, 120:130, 20:30] = (
        SKY,
        GLASS,
        GATE,
    )
    stacks = (
        Stack.of(list(classes)),
        Stack.of(list(np.full_like(classes, 204))),
        [whole(classes[0])],
    )
    assert find_openings(*stacks, ROLES)[0].found().kinds.tolist() == [WINDOW, DOOR]
    [found] = find_others(*stacks, [SKY, GATE])
    assert found.of_kind(SKY + 1).areas.tolist() == [10_000]
    assert found.of_kind(GATE + 1).boxes.tolist() == [[120, 20, 130, 30]]
    assert len(found.objects) == 2


def test_the_ratio_is_over_the_gross_wall_and_needs_one():
    assert ROLES.window_to_wall_ratio(np.array([900, 60, 30, 10])) == 0.3
    assert ROLES.window_to_wall_ratio(np.array([900, 0, 0, 0])) is None
    assert ROLES._replace(wall=()).window_to_wall_ratio(np.array([9, 6, 3, 1])) is None
    assert ROLES._replace(window=()).window_to_wall_ratio(np.array([9, 6, 3, 1])) is None

"""Zooming and picking, by mouse, keyboard and touch."""

import numpy as np
import pytest

import gpufacade as gf
from gpufacade.report.viewer import write_view
from tests.report.layout import in_sight, unreadable

SHAPE = (120, 160)
SQUARE = (112, 84)  # x and y of the middle of a small square


@pytest.fixture(scope="module")
def photo():
    image = np.full((*SHAPE, 3), 190, np.uint8)
    image[76:92, 104:120] = (200, 30, 30)
    image[10:30, 14:34] = 40
    return image


@pytest.fixture(scope="module")
def view(photo, tmp_path_factory):
    path = tmp_path_factory.mktemp("controls") / "view.html"
    write_view(photo, "squares", path)
    return path


@pytest.fixture(scope="module")
def square(photo):
    regions = gf.extract(photo)
    [number] = [i for i in range(len(regions)) if regions.mask(i)[SQUARE[::-1]]]
    return str(number)


def scale(page):
    return page.locator("#drawing").bounding_box()["width"] / SHAPE[1]


def spot(page, point):
    """Where a point of the photo is in the window."""
    box = page.locator("#drawing").bounding_box()
    return np.array([box["x"], box["y"]]) + scale(page) * np.array(point)


def middle(page, selector=".frame"):
    box = page.locator(selector).bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


@pytest.mark.parametrize("width", [390, 1280])
def test_zoom_goes_to_the_selection(open_page, view, width):
    page = open_page(view, width)
    whole = scale(page)
    page.check("#zoom")
    assert spot(page, (80, 60)) == pytest.approx(middle(page), abs=2)
    page.uncheck("#zoom")
    assert scale(page) == whole
    page.mouse.click(*spot(page, SQUARE))
    page.check("#zoom")
    assert scale(page) > 2 * whole
    assert spot(page, SQUARE) == pytest.approx(middle(page), abs=2)


def test_the_wheel_zooms_at_the_pointer_and_a_drag_pans_without_picking(open_page, view, square):
    page = open_page(view)
    whole, start = scale(page), spot(page, SQUARE)
    page.mouse.move(*start)
    page.mouse.wheel(0, -300)
    page.wait_for_selector("#zoom:checked")
    assert scale(page) > 1.3 * whole
    assert spot(page, SQUARE) == pytest.approx(start, abs=2)
    page.mouse.down()
    page.mouse.move(*(start + 40), steps=4)
    page.mouse.up()
    page.mouse.move(*start)
    assert spot(page, SQUARE) == pytest.approx(start + 40, abs=3)
    assert page.is_hidden("#region")
    page.mouse.click(*(start + 40))
    assert page.input_value("#number") == square


@pytest.mark.parametrize("shape", [(160, 60), (30, 240)], ids=["portrait", "strip"])
@pytest.mark.parametrize("shares", [(0.03, 0.04), (0.96, 0.9)])
def test_the_wheel_keeps_any_point_of_any_shape_under_the_pointer(
    open_page, tmp_path, shape, shares
):
    write_view(np.zeros((*shape, 3), np.uint8), "plain", tmp_path / "view.html")
    page = open_page(tmp_path / "view.html", 1900)

    def corner_and_size():
        box = page.locator("#drawing").bounding_box()
        return np.array([box["x"], box["y"]]), np.array([box["width"], box["height"]])

    corner, whole = corner_and_size()
    pointer = np.rint(corner + shares * whole)
    held = (pointer - corner) / whole
    page.mouse.move(*pointer)
    for turn in [-120] * 5 + [120] * 5:
        before = page.get_attribute("#stage", "style")
        page.mouse.wheel(0, turn)
        page.wait_for_function("it => stage.getAttribute('style') !== it", arg=before)
        corner, size = corner_and_size()
        assert corner + held * size == pytest.approx(pointer, abs=1.5)
    assert size == pytest.approx(whole)


@pytest.mark.parametrize("screen", [(390, 660), (360, 560), (740, 360)], ids=str)
def test_on_a_phone_a_taps_result_and_the_photo_are_both_in_sight(
    open_page, photo, tmp_path, screen
):
    write_view(
        photo.swapaxes(0, 1), "upright", tmp_path / "view.html", gf.FacadeModel.load("street")
    )
    page = open_page(tmp_path / "view.html", 390)
    page.set_viewport_size({"width": screen[0], "height": screen[1]})
    box = page.locator("#drawing").bounding_box()
    page.tap("#drawing", position={"x": box["width"] * 84 / 120, "y": box["height"] * 112 / 160})
    for part in ("#number", "#facts tr:has-text('Stable at')", ".frame", "#close"):
        assert in_sight(page, part), part
    assert unreadable(page) == []
    page.locator("#features tr").last.scroll_into_view_if_needed()
    assert in_sight(page, ".frame")
    page.tap("#close")
    assert page.is_hidden("#region")


def test_fingers_pinch_pan_and_tap(open_page, view, square):
    page = open_page(view, width=390)
    screen = page.context.new_cdp_session(page)

    def gesture(steps):
        for index, fingers in enumerate(steps):
            points = [{"x": x, "y": y, "id": i} for i, (x, y) in enumerate(fingers)]
            kind = "touchMove" if index else "touchStart"
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
            page.evaluate("new Promise(requestAnimationFrame)")
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    whole, start = scale(page), spot(page, SQUARE)
    right = np.array([1, 0])
    gesture([(start - gap * right, start + gap * right) for gap in (20, 40, 60)])
    assert scale(page) == pytest.approx(3 * whole, rel=0.02)
    assert spot(page, SQUARE) == pytest.approx(start, abs=3)
    assert page.evaluate("visualViewport.scale") == 1
    assert page.is_hidden("#region")

    page.touchscreen.tap(*start)
    assert page.input_value("#number") == square
    assert unreadable(page) == []
    page.tap("#close")
    assert page.is_hidden("#region")

    start = spot(page, SQUARE)
    gesture([[start - shift * right] for shift in range(0, 100, 20)])
    assert spot(page, SQUARE)[0] < start[0] - 40


def test_the_keyboard_aims_at_the_photo_and_picks(open_page, view, square):
    page = open_page(view)
    layer = page.input_value("#layer")
    press(page, *["Tab"] * 5)
    assert page.is_visible("#aiming")
    assert middle(page, "#crosshair") == pytest.approx(spot(page, (80, 60)), abs=1)
    right, down = np.rint((spot(page, SQUARE) - middle(page, "#crosshair")) / 16).astype(int)
    press(page, *["ArrowRight"] * right, *["ArrowDown"] * down)
    assert page.input_value("#layer") == layer
    whole = scale(page)
    press(page, "Enter", "+", "+", "+", "-")
    assert page.input_value("#number") == square
    assert scale(page) == pytest.approx(1.5**2 * whole, rel=0.01)
    assert middle(page, "#crosshair") == pytest.approx(middle(page), abs=2)


def test_keys_go_through_the_layers_regions_and_keep_them_in_sight(open_page, view, square):
    page = open_page(view)
    press(page, "+", "+", "+")
    frame, seen = page.locator(".frame").bounding_box(), []
    for key in "nnnnp":
        press(page, key)
        seen.append(page.input_value("#number"))
        off_centre = abs(middle(page, "#polygon") - middle(page))
        assert (off_centre < (frame["width"] / 2, frame["height"] / 2)).all()
    wall, dark = seen[:2]
    assert seen == [wall, dark, square, wall, square]
    assert len(set(seen)) == 3


@pytest.mark.parametrize("target", ["#facts", "#film button", "summary", "#show-blur", "#drawing"])
def test_the_arrows_move_the_slider_after_any_click(open_page, view, target):
    page = open_page(view)
    page.click("#largest")
    page.click(target)
    layer = int(page.input_value("#layer"))
    press(page, "ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft")
    assert int(page.input_value("#layer")) == layer + 2

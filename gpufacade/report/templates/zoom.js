// Zooming and panning: the stage grows inside a frame that scrolls.
// A point is [x, y] in the photo's pixels, and a spot is [x, y] in the window's.

const frame = document.querySelector(".frame");
const DRAG_DISTANCE = 5;
let zoom = 1;
let redrawing;
let wasDragged = false;

const spotOfEvent = ({ clientX, clientY }) => [clientX, clientY];

function pointAt([x, y]) {
  const box = stage.getBoundingClientRect();
  return [(x - box.left) / screenPixels(), (y - box.top) / screenPixels()];
}

function spotOf([x, y]) {
  const box = stage.getBoundingClientRect();
  return [box.left + x * screenPixels(), box.top + y * screenPixels()];
}

function middleSpot() {
  const box = frame.getBoundingClientRect();
  return [box.left + box.width / 2, box.top + box.height / 2];
}

function middleOf(region) {
  const [top, left, bottom, right] = rowOf(arrays.boxes, region, 4);
  return [(left + right) / 2, (top + bottom) / 2];
}

/** Scroll so that a point lies at a spot, as far as the photo's edges allow. */
function bring(point, [x, y]) {
  const [nowX, nowY] = spotOf(point);
  frame.scrollBy(Math.round(nowX - x), Math.round(nowY - y));
}

/** Bring a point to the middle if it is out of sight. */
function reveal(point) {
  const [x, y] = spotOf(point);
  const box = frame.getBoundingClientRect();
  if (x < box.left || x > box.right || y < box.top || y > box.bottom) bring(point, middleSpot());
}

function zoomTo(wanted, point, spot) {
  const deepest = Math.max(4, (8 * zoom) / screenPixels()); // at least 8 dots for a pixel
  zoom = clamp(wanted, 1, deepest);
  stage.style.setProperty("--zoom", zoom);
  byId("zoom").checked = zoom > 1;
  bring(point, spot);
  drawBlur();
  clearTimeout(redrawing); // sharper borders can wait until the gesture rests
  redrawing = setTimeout(draw, 150);
}

const pointOfInterest = () => (selected < 0 ? pointAt(middleSpot()) : middleOf(selected));

/** The zoom at which the selected region fills half of the frame. */
function closeZoom() {
  if (selected < 0) return 2.5;
  const [top, left, bottom, right] = rowOf(arrays.boxes, selected, 4);
  const fitting = Math.min(frame.clientWidth / (right - left), frame.clientHeight / (bottom - top));
  return Math.max(1.5, (zoom * fitting) / screenPixels() / 2);
}

byId("zoom").addEventListener("change", ({ target }) =>
  zoomTo(target.checked ? closeZoom() : 1, pointOfInterest(), middleSpot()),
);

// Scrolling goes by whole dots. The wheel holds on to its point, or each turn would magnify that error.
let wheelPoint;

frame.addEventListener("wheel", (event) => {
  if (!event.deltaY || (zoom === 1 && event.deltaY > 0)) return; // left to scrolling
  event.preventDefault();
  const rate = event.ctrlKey ? 0.01 : 0.003; // a touchpad's pinch sets ctrlKey, in small steps
  const spot = spotOfEvent(event);
  const isHeld =
    wheelPoint && spotOf(wheelPoint).every((at, axis) => Math.abs(at - spot[axis]) < 1);
  if (!isHeld) wheelPoint = pointAt(spot);
  zoomTo(zoom * 2 ** clamp(-rate * event.deltaY, -0.5, 0.5), wheelPoint, spot);
});

// One finger scrolls, as the browser sees fit; two hold on to the point between them.
let pinch;

function followFingers(event) {
  if (event.touches.length !== 2) return void (pinch = undefined);
  if (event.cancelable) event.preventDefault();
  const [[x0, y0], [x1, y1]] = [...event.touches].map(spotOfEvent);
  const [spot, gap] = [[(x0 + x1) / 2, (y0 + y1) / 2], Math.hypot(x1 - x0, y1 - y0) || 1];
  if (event.type === "touchstart" || !pinch) pinch = { zoom, gap, point: pointAt(spot) };
  zoomTo((pinch.zoom * gap) / pinch.gap, pinch.point, spot);
}

for (const type of ["touchstart", "touchmove"])
  frame.addEventListener(type, followFingers, { passive: false });

drawing.addEventListener("pointerdown", (down) => {
  wasDragged = false;
  if (down.pointerType !== "mouse" || down.button !== 0 || zoom === 1) return;
  const point = pointAt(spotOfEvent(down));
  drawing.setPointerCapture(down.pointerId);
  drawing.onpointermove = (move) => {
    wasDragged ||= Math.hypot(move.x - down.x, move.y - down.y) > DRAG_DISTANCE;
    if (wasDragged) bring(point, spotOfEvent(move));
  };
});
drawing.addEventListener("lostpointercapture", () => (drawing.onpointermove = null));

// The keyboard. While the photo has the focus, the arrows move a crosshair and not the slider.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const CROSSHAIR_STEP = 16; // on the screen, so that zooming makes it finer
let crosshair;

function aim([x, y]) {
  crosshair = [clamp(x, 0.5, width - 0.5), clamp(y, 0.5, height - 0.5)];
  byId("crosshair").style.left = `${(100 * crosshair[0]) / width}%`;
  byId("crosshair").style.top = `${(100 * crosshair[1]) / height}%`;
}

function nudge(direction, isFine) {
  const step = isFine ? 1 : Math.max(1, CROSSHAIR_STEP / screenPixels());
  aim(crosshair.map((value, axis) => value + step * direction[axis]));
  reveal(crosshair);
}

/** Go through the layer's stable regions from the top down; if it has none, through all. */
function selectNext(step) {
  const seed = (region) => seedOf(region, shown.layer);
  const here = [...shown.stable.values()].sort((a, b) => seed(a) - seed(b));
  const choices = here.length ? here : regions;
  const place = choices.indexOf(selected);
  if (choices.length)
    visit(choices.at(place < 0 ? Math.min(step, 0) : (place + step) % choices.length));
}

function actionOf({ key, shiftKey, target }) {
  const isAiming = target === frame;
  const zoomBy = (factor) =>
    zoomTo(zoom * factor, isAiming ? crosshair : pointOfInterest(), middleSpot());
  if (key === "Escape") return () => select(-1);
  if (target === byId("number")) return undefined;
  if (isAiming && key in ARROWS) return () => nudge(ARROWS[key], shiftKey);
  if (isAiming && (key === "Enter" || key === " ")) return () => pick(crosshair);
  return {
    arrowleft: () => showLayer(Math.max(shown.layer - 1, 0)),
    arrowright: () => showLayer(Math.min(shown.layer + 1, sigmas.length - 1)),
    n: () => selectNext(1),
    p: () => selectNext(-1),
    "+": () => zoomBy(1.5),
    "=": () => zoomBy(1.5),
    "-": () => zoomBy(1 / 1.5),
  }[key.toLowerCase()];
}

frame.addEventListener("focus", () => {
  aim(pointOfInterest());
  reveal(crosshair);
});
addEventListener("keydown", (event) => {
  const action = !(event.ctrlKey || event.metaKey || event.altKey) && actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
});

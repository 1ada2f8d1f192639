// What the controls do.

/** Describe a region, or none for -1, and move to a layer where it is stable. */
function select(region, layer = shown.layer) {
  selected = region;
  byId("hint").hidden = region >= 0;
  byId("region").hidden = region < 0;
  byId("missed").hidden = true;
  byId("polygon").setAttribute("points", region < 0 ? "" : polygonOf(region).join(" "));
  if (region < 0) return draw();
  frame.scrollIntoView({ block: "nearest" }); // on a phone, from under the panel
  for (const show of [showFacts, showLife, showFeatures]) show(region);
  if (arrays.scores) showScores(region);
  showLayer(isStable(region, layer) ? layer : arrays.layer[region]);
}

/** Select a region that may be out of sight. */
function visit(region, layer) {
  select(region, layer);
  reveal(middleOf(region));
}

/** Select the region at a point of the photo. */
function pick([x, y]) {
  const [column, row] = [clamp(x, 0, width - 1), clamp(y, 0, height - 1)].map(Math.floor);
  const { region, covers } = regionNear(row * width + column);
  select(region);
  byId("missed").hidden = covers;
}

byId("ticks").append(
  ...octaves
    .slice(1)
    .map((layer) =>
      element("span", { style: `left: ${(100 * layer) / (sigmas.length - 1)}%` }, sigmaOf(layer)),
    ),
);
showLayer(sigmas.indexOf(2));
slider.addEventListener("input", () => showLayer(slider.valueAsNumber));
for (const box of document.querySelectorAll("[id^=show-]"))
  box.addEventListener("change", draw);
drawing.addEventListener("click", (event) => {
  if (!wasDragged) pick(pointAt(spotOfEvent(event)));
  slider.focus({ preventScroll: true }); // so that the arrow keys go on moving it
});
frame.addEventListener("mousedown", (event) => event.preventDefault()); // only Tab starts aiming
byId("number").addEventListener("change", ({ target }) => {
  // Closing the panel also ends an edit, which must not open it again.
  if (selected >= 0) visit(regions[target.valueAsNumber] ?? selected);
});
byId("close").addEventListener("click", () => select(-1));
byId("largest")?.addEventListener("click", () => {
  visit(regions.reduce((a, b) => (areaOf(b) > areaOf(a) ? b : a)));
  byId("region").focus(); // the button is gone
});
addEventListener("resize", draw);

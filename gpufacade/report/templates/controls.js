// What the controls do.

/** Describe a region, or none for -1, and move to a layer where it is stable. */
function select(region) {
  selected = region;
  byId("hint").hidden = region >= 0;
  byId("region").hidden = region < 0;
  byId("missed").hidden = true;
  byId("polygon").setAttribute("points", region < 0 ? "" : polygonOf(region).join(" "));
  if (region < 0) return draw();
  for (const show of [showFacts, showLife, showAncestors, showFeatures]) show(region);
  if (arrays.scores) showScores(region);
  showLayer(isStable(region, shown.layer) ? shown.layer : arrays.layer[region]);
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
for (const box of document.querySelectorAll("[type=checkbox]"))
  box.addEventListener("change", draw);
drawing.addEventListener("click", (event) => {
  const { region, covers } = regionNear(pixelAt(event));
  select(region);
  byId("missed").hidden = covers;
  slider.focus({ preventScroll: true }); // so that the arrow keys go on moving it
});
byId("number").addEventListener("change", ({ target }) =>
  select(regions[target.valueAsNumber] ?? selected),
);
byId("largest")?.addEventListener("click", () =>
  select(regions.reduce((a, b) => (areaOf(b) > areaOf(a) ? b : a))),
);
addEventListener("keydown", (event) => event.key === "Escape" && select(-1));
addEventListener("resize", draw);
document.querySelector(".viewer").ariaBusy = "false";

// The panel that describes the selected region.

const rounded = (number, digits) =>
  count(Math.round(number)).length > digits
    ? count(Math.round(number))
    : String(Number(number.toPrecision(digits)));
const sigmaOf = (layer) => rounded(sigmas[layer], 3);
const rangeText = (layers) => layers.map(sigmaOf).join(" to ");

const tableRow = (name, value) =>
  element("tr", {}, element("th", {}, name), element("td", {}, value));

/** Draw the square around a region on a canvas, and mark what the region is in a partition. */
function closeUp(canvas, region, partition, withPolygon) {
  const label = partition.labelOf(region);
  const polygon = polygonOf(region);
  const [top, left, bottom, right] = rowOf(arrays.boxes, region, 4);
  const side = Math.ceil(Math.max(bottom - top, right - left) * 1.3) + 8;
  const [x0, y0] = [left + right, top + bottom].map((twice) => Math.round((twice - side) / 2));
  const zoom = canvas.width / side;
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.reset();
  context.imageSmoothingEnabled = zoom < 3;
  context.setTransform(zoom, 0, 0, zoom, -x0 * zoom, -y0 * zoom);
  context.drawImage(photo, 0, 0);
  const picture = context.getImageData(0, 0, canvas.width, canvas.width);
  for (let y = 0, at = 0; y < canvas.width; y++) {
    for (let x = 0; x < canvas.width; x++, at += 4) {
      const pixel = (y0 + Math.floor((y + 0.5) / zoom)) * width + x0 + Math.floor((x + 0.5) / zoom);
      const inside = partition.labels[pixel] === label;
      for (let channel = 0; channel < 3; channel++) {
        const value = picture.data[at + channel];
        picture.data[at + channel] = inside ? value * 0.65 + HIGHLIGHT[channel] * 0.35 : value;
      }
    }
  }
  context.putImageData(picture, 0, 0);
  if (!withPolygon) return canvas;
  context.strokeStyle = context.fillStyle = `rgb(${HIGHLIGHT})`;
  Object.assign(context, { lineWidth: 3 / zoom, shadowColor: "#000", shadowBlur: 4 });
  context.stroke(new Path2D(`M${polygon.join(" ")}Z`));
  for (const [x, y] of polygon.length <= 40 ? polygon : [])
    context.fillRect(x - 5 / zoom, y - 5 / zoom, 10 / zoom, 10 / zoom);
  return canvas;
}

function thumbnail(region, partition, caption, onclick) {
  const canvas = closeUp(element("canvas", { width: 120, height: 120 }), region, partition);
  return element("button", { onclick }, canvas, caption);
}

function showFacts(region) {
  closeUp(byId("close-up"), region, new Partition(arrays.layer[region]), true);
  const [top, left] = rowOf(arrays.boxes, region, 4);
  byId("number").value = region;
  byId("facts").replaceChildren(
    tableRow("σ", sigmaOf(arrays.layer[region])),
    tableRow("Stable at σ", stableRanges(region).map(rangeText).join(",\n")),
    tableRow("Stability", arrays.stability[region].toFixed(2)),
    tableRow("Pixels", count(areaOf(region))),
    tableRow("Top, left", `${top}, ${left}`),
    tableRow("Polygon", `${polygonOf(region).length} vertices`),
  );
}

function showScores(region) {
  const scores = scoresOf(region);
  const likeliest = range(scores.length)
    .sort((a, b) => scores[b] - scores[a])
    .slice(0, 5);
  const labels = document.querySelectorAll(".legend .class");
  byId("scores").replaceChildren(
    ...likeliest.map((index) =>
      element(
        "tr",
        {},
        element("th", {}, labels[index].cloneNode(true)),
        bar("td", scores[index] / 100, { className: "bar" }, `${scores[index]} %`),
      ),
    ),
  );
}

function showLife(region) {
  const [film, bars, ancestors] = [[], [], new Map()];
  let joined = new Map(); // the regions that hold it, and the layer since which each has
  for (const layer of range(sigmas.length)) {
    const partition = new Partition(layer);
    const { area, iou } = partition.compare(region);
    const onclick = () => showLayer(layer);
    const title = `σ = ${sigmaOf(layer)}: ${count(area)} pixels, IoU ${iou.toFixed(2)}`;
    bars.push(
      bar("button", iou, {
        title,
        onclick,
        tabIndex: -1,
        className: isStable(region, layer) ? "stable" : "",
      }),
    );
    if (octaves.includes(layer))
      film.push(thumbnail(region, partition, `σ ${sigmaOf(layer)}`, onclick));
    const hosts = layer > arrays.layer[region] ? partition.hostsOf(region) : [];
    joined = new Map(hosts.map((host) => [host, joined.get(host) ?? layer]));
    for (const [host, since] of joined)
      if (isStable(host, layer) && !ancestors.has(host))
        ancestors.set(host, { since, button: ancestorButton(host, since, partition) });
  }
  byId("film").replaceChildren(...film);
  byId("life").replaceChildren(...bars);
  const inTurn = [...ancestors.values()].sort((a, b) => a.since - b.since);
  byId("ancestors").replaceChildren(...inTurn.map(({ button }) => button));
  byId("no-ancestors").hidden = ancestors.size > 0;
}

/** The ancestor is pictured, and opened, in a partition in which it is stable. */
function ancestorButton(ancestor, joiningLayer, partition) {
  const caption = `#${ancestor} σ\u00a0${sigmaOf(joiningLayer)}`;
  return thumbnail(ancestor, partition, caption, () => {
    visit(ancestor, partition.layer);
    byId("region").focus(); // the button is gone
  });
}

function showFeatures(region) {
  const values = rowOf(arrays.features, region, data.feature_names.length);
  const name = (index) => `f${index + 1} ${data.feature_names[index]}`;
  const row = (index) => tableRow(name(index), rounded(values[index], 4));
  const binned = data.histograms
    .flatMap(([, ...histograms]) => histograms.flat())
    .sort((a, b) => a - b);
  byId("features").replaceChildren(
    ...range(values.length)
      .filter((index) => !binned.includes(index))
      .map(row),
  );
  byId("bins").replaceChildren(...binned.map(row));
  const histogram = (indices) => {
    const highest = Math.max(1e-9, ...indices.map((index) => values[index]));
    const bin = (index) =>
      bar("i", values[index] / highest, { title: `${name(index)}: ${rounded(values[index], 3)}` });
    return element("div", { className: "bars" }, ...indices.map(bin));
  };
  const heading = (text) => element("span", { className: "muted" }, text);
  byId("histograms").replaceChildren(
    ...["Gradient", "magnitude, weak to strong", "orientation"].map(heading),
    ...data.histograms.flatMap(([channel, ...histograms]) => [
      heading(channel),
      ...histograms.map(histogram),
    ]),
  );
}

// The photo, with a layer's borders and stable regions over it.

const [slider, stage, photo, drawing] = ["layer", "stage", "photo", "drawing"].map(byId);
const regions = range(data.regions);
const octaves = range(sigmas.length).filter((layer) =>
  [0, 0.5, 1, 2, 4, 8].includes(sigmas[layer]),
);
const MAX_CANVAS_SIDE = 4096;
const HIGHLIGHT = [190, 255, 0]; // no usual class has it
const DISTINCT_COLOURS = [
  [0, 200, 255],
  [255, 225, 40],
  [90, 230, 90],
  [255, 160, 30],
  [170, 120, 255],
  [0, 225, 190],
  [255, 80, 60],
];

await photo.decode();
const copy = new OffscreenCanvas(width, height).getContext("2d");
copy.drawImage(photo, 0, 0);
const photoBytes = copy.getImageData(0, 0, width, height).data;

let shown; // the layer on the stage, its partition, and its stable regions by label
let selected = -1;

const scoresOf = (region) => rowOf(arrays.scores, region, data.class_names.length);

function colourOf(region) {
  if (!arrays.scores) return DISTINCT_COLOURS[region % DISTINCT_COLOURS.length];
  const scores = scoresOf(region);
  return data.colours[scores.indexOf(Math.max(...scores))];
}

const pack = ([red, green, blue], alpha) => red | (green << 8) | (blue << 16) | (alpha << 24);

function showLayer(layer) {
  const partition = new Partition(layer);
  const stable = regions.filter((region) => isStable(region, layer));
  shown = {
    layer,
    partition,
    stable: new Map(stable.map((region) => [partition.labelOf(region), region])),
  };
  slider.value = layer;
  slider.ariaValueText = byId("sigma").textContent = `σ = ${sigmaOf(layer)}`;
  byId("counts").textContent =
    `${count(data.counts[layer])} in this layer, ${count(stable.length)} stable`;
  draw();
}

/** How many of the screen's pixels each of the photo's takes. */
const screenPixels = () => stage.getBoundingClientRect().width / width;

function drawBlur() {
  byId("blur").style.backdropFilter = byId("show-blur").checked
    ? `blur(${sigmas[shown.layer] * screenPixels()}px)`
    : "";
}

function draw() {
  const { layer, partition, stable } = shown;
  drawBlur();
  if (arrays.scores) byId("classes").hidden = !byId("show-classes").checked;
  [...byId("life").children].forEach((node, i) => node.classList.toggle("current", i === layer));

  // Borders run between pixels, so each pixel is drawn as a square with two of its sides.
  const wanted = Math.max(2, Math.ceil(screenPixels() * devicePixelRatio));
  const side = Math.min(wanted, Math.floor(MAX_CANVAS_SIDE / Math.max(width, height)));
  const picture = new ImageData((drawing.width = width * side), (drawing.height = height * side));
  const dots = new Int32Array(picture.data.buffer);
  const chosen = selected < 0 ? 0 : partition.labelOf(selected);
  const [fills, outlines] = [0, 0].map(() => new Int32Array(partition.areas.length));
  for (const [label, region] of byId("show-stable").checked ? stable : []) {
    fills[label] = pack(colourOf(region), arrays.scores ? 125 : 85);
    outlines[label] = pack(colourOf(region), 255);
  }
  if (chosen) [fills[chosen], outlines[chosen]] = [pack(HIGHLIGHT, 95), pack([255, 255, 255], 255)];
  const inks = [pack([255, 255, 255], 110), pack([0, 0, 0], 80)];
  const [onDark, onLight] = byId("show-borders").checked ? inks : [0, 0];
  const { labels } = partition;
  for (let row = 0, pixel = 0; row < height; row++) {
    for (let column = 0; column < width; column++, pixel++) {
      const label = labels[pixel];
      const fill = fills[label];
      const border = photoBytes[4 * pixel + 1] < 165 ? onDark : onLight;
      const right =
        column + 1 < width &&
        partition.endsRight(pixel) &&
        (outlines[label] || outlines[labels[pixel + 1]] || border);
      const below =
        row + 1 < height &&
        partition.endsBelow(pixel) &&
        (outlines[label] || outlines[labels[pixel + width]] || border);
      if (!fill && !right && !below) continue;
      for (let y = 1; y <= side; y++) {
        const start = (row * side + y - 1) * picture.width + column * side - 1;
        for (let x = 1; x <= side; x++)
          dots[start + x] = (x === side && right) || (y === side && below) || fill;
      }
    }
  }
  drawing.getContext("2d").putImageData(picture, 0, 0);
}

/** The stable region for a click, and whether it covers the pixel or is only the nearest.
 * Those of the layer shown come first, then the smallest of any layer. */
function regionNear(pixel) {
  const here = shown.stable.get(shown.partition.labels[pixel]);
  if (here !== undefined) return { region: here, covers: true };
  const [row, column] = [Math.floor(pixel / width), pixel % width];
  let [nearest, least] = [-1, Infinity];
  for (const region of regions) {
    forEachPixel(region, (inside) => {
      const distance = (Math.floor(inside / width) - row) ** 2 + ((inside % width) - column) ** 2;
      if (distance < least || (distance === least && areaOf(region) < areaOf(nearest)))
        [nearest, least] = [region, distance];
    });
  }
  return { region: nearest, covers: least === 0 };
}

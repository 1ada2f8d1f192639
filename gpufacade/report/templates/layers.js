// The page's data: its arrays, and each layer's regions, rebuilt from their borders.

const data = JSON.parse(byId("data").textContent);
const { width, height, sigmas } = data;

async function unpack({ dtype, deflated }) {
  const Type = { uint8: Uint8Array, int32: Int32Array, float32: Float32Array }[dtype];
  return new Type(await inflated(deflated).arrayBuffer());
}

const arrays = {};
for (const [name, packed] of Object.entries(data.arrays)) arrays[name] = await unpack(packed);

/** A region's row of a table, or its share of a list that `offsets` divides. */
const rowOf = (table, region, size) => table.subarray(region * size, (region + 1) * size);
const partOf = (list, offsets, region, size) =>
  list.subarray(offsets[region] * size, offsets[region + 1] * size);

function forEachPixel(region, visit) {
  const runs = partOf(arrays.runs, arrays.run_offsets, region, 3);
  for (let i = 0; i < runs.length; i += 3) {
    const start = runs[i] * width;
    for (let column = runs[i + 1]; column < runs[i + 2]; column++) visit(start + column);
  }
}

/** A region's polygon as [x, y] points. */
function polygonOf(region) {
  const vertices = partOf(arrays.vertices, arrays.vertex_offsets, region, 2);
  return range(vertices.length / 2).map((i) => [vertices[2 * i + 1], vertices[2 * i]]);
}

const areaOf = (region) => rowOf(arrays.features, region, data.feature_names.length)[0];
const isStable = (region, layer) => arrays.stable_in[region * sigmas.length + layer] === 1;

/** A pixel of what a stable region is in a layer. */
const seedOf = (region, layer) => arrays.lives[region * sigmas.length + layer];

/** The first and last layer of each stretch over which a region is stable. */
function stableRanges(region) {
  const ranges = [];
  for (const layer of range(sigmas.length).filter((layer) => isStable(region, layer))) {
    if (ranges.at(-1)?.[1] === layer - 1) ranges.at(-1)[1] = layer;
    else ranges.push([layer, layer]);
  }
  return ranges;
}

const queue = new Int32Array(width * height);

/** A layer's partition. Its regions are filled and numbered from 1 as they are asked for. */
class Partition {
  constructor(layer) {
    this.layer = layer;
    const bytes = Math.ceil((width * height) / 8);
    this.right = rowOf(arrays.borders, 2 * layer, bytes);
    this.below = rowOf(arrays.borders, 2 * layer + 1, bytes);
    this.labels = new Int32Array(width * height);
    this.areas = [0];
  }

  endsRight(pixel) {
    return (this.right[pixel >> 3] >> (pixel & 7)) & 1;
  }

  endsBelow(pixel) {
    return (this.below[pixel >> 3] >> (pixel & 7)) & 1;
  }

  labelAt(seed) {
    const labels = this.labels;
    if (labels[seed]) return labels[seed];
    const label = this.areas.length;
    let area = 0;
    const add = (pixel) => {
      if (labels[pixel]) return;
      labels[pixel] = label;
      queue[area++] = pixel;
    };
    add(seed);
    // The photo's right and bottom edges are borders, so no step leaves it or wraps around.
    for (let next = 0; next < area; next++) {
      const pixel = queue[next];
      if (!this.endsRight(pixel)) add(pixel + 1);
      if (!this.endsBelow(pixel)) add(pixel + width);
      if (pixel >= 1 && !this.endsRight(pixel - 1)) add(pixel - 1);
      if (pixel >= width && !this.endsBelow(pixel - width)) add(pixel - width);
    }
    this.areas.push(area);
    return label;
  }

  /** The label of what a stable region is in this layer. */
  labelOf(region) {
    return this.labelAt(seedOf(region, this.layer));
  }

  /** The area of that, and its intersection over union with the stable region itself. */
  compare(region) {
    const label = this.labelOf(region);
    const area = this.areas[label];
    let shared = 0;
    forEachPixel(region, (pixel) => (shared += this.labels[pixel] === label));
    return { area, iou: shared / (area + areaOf(region) - shared) };
  }

  /** The other regions that exist by this layer, and that a region has become or that hold most of it. */
  hostsOf(region) {
    const shared = [];
    forEachPixel(region, (pixel) => {
      const label = this.labelAt(pixel);
      shared[label] = (shared[label] ?? 0) + 1;
    });
    const own = this.labelOf(region);
    return range(data.regions).filter((other) => {
      const label = this.labels[seedOf(other, this.layer)];
      const isHost = label === own || 2 * shared[label] > areaOf(region);
      return isHost && other !== region && arrays.births[other] <= this.layer;
    });
  }
}

// The run's photos, the groups that they fall under, and how they are searched and sorted.

const data = JSON.parse(byId("data").textContent);
const explanations = new Map(data.explanations.map((it) => [it.code, it]));

const FIGURES = {
  facade_ratio: "facade ratio",
  storeys: "storeys",
  windows: "windows",
  doors: "doors",
  window_to_wall_ratio: "photo ratio",
};
const RATIO_STEPS = 20; // a bar for each twentieth
const LAST_RATIO_BAR = 12;
const LAST_STOREYS_BAR = 12; // these also take all that is higher

const codesOf = (warning) => (warning ? warning.split(" ") : []);
const labelOf = (code) => explanations.get(code)?.label ?? code;
const ratioBar = (ratio) => Math.min(Math.floor(ratio * RATIO_STEPS), LAST_RATIO_BAR);

/** Every count on the page is the size of one of these groups, so it agrees with the cards. */
function groupsOf(photo) {
  const groups = ["all", photo.any_warning ? "warned" : "unwarned", ...codesOf(photo.any_warning)];
  if (photo.warning) groups.push("blank");
  for (const key of ["window_to_wall_ratio", "facade_ratio"])
    if (photo[key] !== null) groups.push(`${key}-${ratioBar(photo[key])}`);
  if (photo.storeys !== null) groups.push(`storeys-${Math.min(photo.storeys, LAST_STOREYS_BAR)}`);
  return groups;
}

const columns = Object.entries(data.cards);
const photos = data.cards.photo.map((_, index) => {
  const photo = { index };
  for (const [key, values] of columns) photo[key] = values[index];
  photo.any_warning = photo.warning || photo.facade_warning || null;
  photo.groups = groupsOf(photo);
  return photo;
});
const photosByName = new Map(photos.map((photo) => [photo.photo, photo]));

function sizesOfGroups(some) {
  const sizes = new Map();
  for (const photo of some)
    for (const group of photo.groups) sizes.set(group, (sizes.get(group) ?? 0) + 1);
  return sizes;
}

/** Blanks come last in both directions, and equals stay in the order of their names. */
function inOrder(key, isReversed) {
  if (key === "photo") return isReversed ? photos.toReversed() : photos;
  const sign = isReversed ? -1 : 1;
  const known = photos.filter((photo) => photo[key] !== null);
  known.sort((a, b) => sign * ((a[key] > b[key]) - (a[key] < b[key])));
  return known.concat(photos.filter((photo) => photo[key] === null));
}

const fold = (text) => text.normalize().toLowerCase().replaceAll("\\", "/");

/** A part of a name finds a photo. So does its file's name or path, though names lack those ends. */
function named(some, search) {
  const text = fold(search.trim());
  if (!text) return some;
  const stem = text.replace(/\.([a-z]\w{0,3})?$/, "") || text;
  return some.filter((photo) => {
    const name = (photo.folded ??= fold(photo.photo));
    return name.includes(text) || name.endsWith(stem) || stem.endsWith(`/${name}`);
  });
}

/** What the card does not hold: sizes, pictures, boxes and facades. */
async function detailsOf({ index }) {
  const pack = document.querySelectorAll(".pack")[Math.floor(index / data.pack_size)];
  return (await inflated(pack.textContent).json())[index % data.pack_size];
}

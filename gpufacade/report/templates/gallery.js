// Filters and sorts all the photos' figures, but makes elements only for one page of them.

const PAGE_SIZE = 60;
const ALL = "", ANY_WARNING = "*";

const data = JSON.parse(document.getElementById("data").textContent);
const photos = data.cards.map(([name, windows, doors, storeys, ratio, own, kinds, rows]) => {
  const walls = (rows ?? []).map(([main, windows, doors, storeys, ratio, warning, picture]) => (
    { main, windows, doors, storeys, ratio, warning, picture }
  ));
  const codes = walls.find((wall) => wall.main)?.warning ?? (rows && !own ? "not_found" : "");
  const ofMainWall = codes === "cut_side" ? "" : codes; // most street photos have that alone
  const warning = own || ofMainWall || null;
  return { name, windows, doors, storeys, ratio, warning, own, ofMainWall, kinds, walls };
});

const [search, filter, warned, cards, count, details] =
  ["search", "filter", "warned", "cards", "count", "details"].map((id) => document.getElementById(id));
const dialog = document.querySelector("dialog");
const sorters = [...document.querySelectorAll("#sort button")];
const pagers = [...document.querySelectorAll("nav")];

let key = "name", direction = 1, sorted = photos, shown = photos, page = 0, opened = 0;

const thousands = (number) => number.toLocaleString("en");
const clamp = (place, length) => Math.max(Math.min(place, length - 1), 0);
const fold = (text) => text.normalize().toLowerCase();

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

function picture(path, alt) {
  return element("img", { loading: "lazy", alt, src: path.split("/").map(encodeURIComponent).join("/") });
}

/** The first of these kinds of picture that the photo has. */
function pictureOf(photo, kinds, alt) {
  const kind = kinds.find((kind) => photo.kinds.includes(kind));
  if (kind === undefined) return null;
  const [folder, extension] = data.pictures[kind];
  return picture(`${folder}/${photo.name}.${extension}`, alt);
}

function counts({ windows, doors, storeys, ratio }) {
  const figures = Object.entries({ windows, doors, storeys, ratio: ratio?.toFixed(2) });
  return element("span", { className: "counts" }, ...figures.map(([name, value]) =>
    element("span", {}, name, " ", element("b", {}, `${value ?? "–"}`)),
  ));
}

const warning = (codes, about = "") => codes && element("span", { className: "warning" }, about + codes);

function card(photo, place) {
  const button = element(
    "button",
    { className: photo.own ? "warned" : "", onclick: () => open(place) },
    pictureOf(photo, [0, 1, 2], ""),
    element("bdi", {}, photo.name),
    counts(photo),
    warning(photo.own),
    warning(photo.ofMainWall, "main facade: "),
  );
  return element("li", {}, button);
}

function open(place) {
  opened = clamp(place, shown.length);
  const photo = shown[opened];
  const part = (title, figures, ...more) =>
    element("section", {}, element("h3", {}, title), counts(figures), ...more);
  const walls = photo.walls.map((wall, index) => part(
    `Facade ${index + 1}${wall.main ? " (main)" : ""}`,
    wall,
    warning(wall.warning),
    wall.picture && picture(wall.picture, `Facade ${index + 1}, upright`),
  ));
  document.getElementById("name").textContent = photo.name;
  details.replaceChildren(
    pictureOf(photo, [1, 0, 2], "The photo with its labels") ?? element("p", {}, "Its pictures were deleted."),
    element("div", {}, part("Whole photo", photo, warning(photo.own)), ...walls),
  );
  markEnds(dialog, opened, shown.length);
  if (!dialog.open) dialog.showModal();
}

/** Not `disabled`, which would take the keyboard's focus away. */
function markEnds(scope, place, length) {
  for (const button of scope.querySelectorAll("[data-step]"))
    button.ariaDisabled = clamp(place + Number(button.dataset.step), length) === place;
}

function turnTo(wanted) {
  const pages = Math.max(Math.ceil(shown.length / PAGE_SIZE), 1);
  page = clamp(wanted, pages);
  const start = page * PAGE_SIZE, part = shown.slice(start, start + PAGE_SIZE);
  cards.replaceChildren(...part.map((photo, index) => card(photo, start + index)));
  count.textContent = part.length
    ? `Photos ${thousands(start + 1)} to ${thousands(start + part.length)} of ${thousands(shown.length)}`
    : "No photos";
  for (const pager of pagers) {
    pager.hidden = pages === 1;
    Object.assign(pager.querySelector("input"), { value: page + 1, max: pages });
    pager.querySelector("span").textContent = thousands(pages);
    markEnds(pager, page, pages);
  }
}

/** The entries of the Show list that a photo falls under, apart from ALL. */
function groupsOf({ own, ofMainWall }) {
  const codes = (text) => (text ? text.split(" ") : []);
  return [
    ...(own ? [ANY_WARNING] : []),
    ...codes(own),
    ...codes(ofMainWall).map((code) => `main facade: ${code}`),
  ];
}

function applyFilter() {
  const text = fold(search.value.trim()), group = filter.value;
  shown = sorted.filter((photo) =>
    (group === ALL || (photo.warning && groupsOf(photo).includes(group))) &&
    (!text || (photo.folded ??= fold(photo.name)).includes(text)),
  );
  warned.ariaPressed = group === ANY_WARNING;
  turnTo(0);
}

/** Blanks come last in both directions, and equals stay in the order of their names. */
function applySort() {
  const known = photos.filter((photo) => photo[key] !== null);
  if (key !== "name") known.sort((a, b) => direction * ((a[key] > b[key]) - (a[key] < b[key])));
  else if (direction < 0) known.reverse();
  sorted = known.concat(photos.filter((photo) => photo[key] === null));
  for (const button of sorters) {
    const own = button.dataset.key, isChosen = own === key;
    button.ariaPressed = isChosen;
    button.textContent = isChosen ? `${own} ${direction > 0 ? "↑" : "↓"}` : own;
    button.ariaLabel = isChosen ? `${own}, ${direction > 0 ? "ascending" : "descending"}` : own;
  }
  applyFilter();
}

const sizes = new Map([[ALL, photos.length], [ANY_WARNING, 0]]);
for (const photo of photos)
  if (photo.warning) for (const group of groupsOf(photo)) sizes.set(group, (sizes.get(group) ?? 0) + 1);
const titles = new Map([[ALL, "all photos"], [ANY_WARNING, "with a warning"]]);
for (const group of [...sizes.keys()].sort())
  filter.add(new Option(`${titles.get(group) ?? group} (${thousands(sizes.get(group))})`, group));
warned.hidden = !sizes.get(ANY_WARNING);
warned.textContent = `${thousands(sizes.get(ANY_WARNING))} with a warning`;

search.oninput = filter.onchange = applyFilter;
warned.onclick = () => {
  filter.value = filter.value === ANY_WARNING ? ALL : ANY_WARNING;
  applyFilter();
};
for (const button of sorters)
  button.onclick = () => {
    direction = button.dataset.key === key ? -direction : 1;
    key = button.dataset.key;
    applySort();
  };
for (const pager of pagers) {
  const turn = (wanted, selector) => {
    turnTo(wanted);
    if (pager === pagers[0]) return;
    document.getElementById("top").scrollIntoView();
    pagers[0].querySelector(selector).focus();
  };
  pager.querySelector("input").onchange = ({ target }) => turn(Math.round(target.value) - 1, "input");
  for (const button of pager.querySelectorAll("button")) {
    const { step } = button.dataset;
    button.onclick = () => turn(page + Number(step), `[data-step="${step}"]`);
  }
}
for (const button of dialog.querySelectorAll("[data-step]"))
  button.onclick = () => open(opened + Number(button.dataset.step));
dialog.onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step && !event.altKey) open(opened + step);
};
dialog.onclose = () => {
  const own = Math.floor(opened / PAGE_SIZE);
  if (own !== page) turnTo(own);
  cards.children[opened % PAGE_SIZE]?.firstChild.focus();
};

applySort();
document.querySelector("main").ariaBusy = false;

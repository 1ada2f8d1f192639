// The opened photo: a picture that stays in sight, beside each facade's figures.

const dialog = document.querySelector("dialog");
const viewButtons = [...document.querySelectorAll("#views button")];
let opened; // the photo
let details; // those on the stage, which follow once they are unpacked

function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

/** A panorama's outline has more than four points, and may run past the right edge to the left. */
function piecesOf({ outline }) {
  const wraps = outline.length > 4 && outline.some(([x]) => x > details.width);
  return wraps ? [outline, outline.map(([x, y]) => [x - details.width, y])] : [outline];
}

/** The middle of what the picture shows of a facade's widest piece, in shares of its sides. */
function middleOf(facade) {
  const pieces = piecesOf(facade).map((piece) => ({
    xs: piece.map(([x]) => clamp(x / details.width, 0, 1)),
    ys: piece.map(([, y]) => clamp(y / details.height, 0, 1)),
  }));
  const widthOf = ({ xs }) => Math.max(...xs) - Math.min(...xs);
  const mean = (shares) => shares.reduce((sum, share) => sum + share) / shares.length;
  const [{ xs, ys }] = pieces.sort((a, b) => widthOf(b) - widthOf(a));
  return [mean(xs), mean(ys)];
}

/** Light up a facade's outline, number and figures together. */
function highlight(number) {
  for (const node of dialog.querySelectorAll("[data-facade]"))
    node.classList.toggle("chosen", node.dataset.facade === `${number}`);
}

function ofFacade({ facade }, node) {
  node.dataset.facade = facade;
  return node;
}

function numberOf(facade) {
  const onclick = () => {
    highlight(facade.facade);
    byId("figures").querySelector(".chosen").scrollIntoView({ block: "start" });
  };
  const ariaLabel = `Facade ${facade.facade}`;
  const button = element("button", { className: "number", ariaLabel, onclick }, `${facade.facade}`);
  [button.style.left, button.style.top] = middleOf(facade).map(
    (share) => `clamp(14px, ${100 * share}%, 100% - 14px)`,
  );
  return ofFacade(facade, button);
}

function showPicture() {
  const { width: columns, height: rows, pictures, boxes, facades } = details;
  const tinted = pictures.overlay ?? pictures.thumbnail ?? pictures.labels;
  const view = place.view === "plain" && !pictures.plain ? "overlay" : place.view;
  const path = view === "overlay" ? tinted : (pictures.plain ?? tinted);
  const drawing = shape("svg", { viewBox: `0 0 ${columns} ${rows}`, preserveAspectRatio: "none" });
  drawing.classList.toggle("over-plain", path === pictures.plain);
  if (view === "counted")
    for (const [kind, own] of Object.entries(boxes))
      for (const [x, y, width, height] of own)
        drawing.append(shape("rect", { class: kind, x, y, width, height }));
  const outlined = view === "plain" ? [] : facades;
  for (const facade of outlined)
    for (const piece of piecesOf(facade))
      drawing.append(ofFacade(facade, shape("polygon", { points: piece.join(" ") })));
  const chosen = viewButtons.find((button) => button.value === view);
  dialog.style.setProperty("--aspect", columns / rows);
  byId("stage").replaceChildren(picture(path, chosen.title), drawing, ...outlined.map(numberOf));
  Object.assign(byId("full-size"), { hidden: !path, href: addressOf(path ?? "") });
  for (const button of viewButtons) {
    button.ariaPressed = button === chosen;
    button.ariaDisabled = button.value === "plain" && !pictures.plain;
  }
  byId("no-plain").hidden = Boolean(pictures.plain);
}

function showFigures() {
  const part = (heading, row, warning, ...more) =>
    element(
      "section",
      {},
      element("h3", {}, ...heading),
      figures(row),
      ...codesOf(warning).map(explained),
      ...more,
    );
  const facades = details.facades.map((facade) => {
    const { facade: number, main, picture: upright } = facade;
    const heading = [
      "Facade ",
      element("span", { className: "number" }, `${number}`),
      main && " (main)",
    ];
    const section = part(
      heading,
      facade,
      facade.warning,
      upright && picture(upright, `Facade ${number}, upright`),
    );
    section.onpointerenter = section.onclick = () => highlight(number);
    return ofFacade(facade, section);
  });
  const { windows, doors, window_to_wall_ratio } = opened;
  const whole = part(
    ["Whole photo"],
    { windows, doors, window_to_wall_ratio },
    facades.length ? "" : opened.any_warning,
  );
  byId("figures").replaceChildren(...facades, whole);
  byId("figures").scrollTop = 0;
}

/** The photos that Previous and Next go through. From a single match, they go on to its neighbours. */
const route = () => (shown.length > 1 && shown.includes(opened) ? shown : sorted);

async function showPhoto(photo) {
  opened = photo;
  byId("name").textContent = byId("mark").value = photo.photo;
  byId("position").textContent = `${count(route().indexOf(photo) + 1)} of ${count(route().length)}`;
  dimEnds(dialog, route().indexOf(photo), route().length);
  if (!dialog.open) dialog.showModal();
  dialog.ariaBusy = true;
  if (details?.photo !== photo) {
    const own = await detailsOf(photo);
    if (photo !== opened) return; // the reader has moved on
    details = { ...own, photo };
    showFigures();
  }
  showPicture();
  dialog.ariaBusy = false;
}

function closePhoto() {
  const name = opened.photo;
  opened = undefined;
  dialog.ariaBusy = false;
  dialog.close();
  [...document.querySelectorAll(".open")].find((button) => button.value === name)?.focus();
}

/** The list behind follows, so that closing the photo leads to its card. */
function step(by) {
  const photosInTurn = route();
  const next = photosInTurn.indexOf(opened) + by;
  if (!photosInTurn[next]) return;
  const unfiltered = photosInTurn === sorted && { search: "", show: "all" };
  go(
    { ...unfiltered, photo: photosInTurn[next].photo, page: Math.floor(next / PAGE_SIZE) + 1 },
    "in place",
  );
}

function nextView() {
  const views = viewButtons.filter((button) => button.ariaDisabled !== "true");
  views[(views.findIndex((button) => button.ariaPressed === "true") + 1) % views.length].click();
}

for (const button of dialog.querySelectorAll("[data-step]"))
  button.onclick = () => step(Number(button.dataset.step));
for (const button of viewButtons)
  button.onclick = () => button.ariaDisabled !== "true" && go({ view: button.value }, "in place");
byId("mark").onclick = () => toggleMark(opened);
byId("close").onclick = () => go({ photo: "" });
// The browser has its own ways to close it, such as a phone's back gesture.
dialog.onclose = () => opened && !dialog.open && go({ photo: "" });
addEventListener("keydown", (event) => {
  const action = {
    arrowleft: () => step(-1),
    arrowright: () => step(1),
    escape: () => byId("close").click(),
    m: () => byId("mark").click(),
    v: nextView,
  }[event.key?.toLowerCase()];
  if (dialog.open && action && !(event.ctrlKey || event.metaKey || event.altKey)) action();
});

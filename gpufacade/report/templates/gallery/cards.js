// The list. All photos are searched and sorted, but only one page of them gets elements.

const PAGE_SIZE = 60;
const sorters = [...document.querySelectorAll("#sort button")];
const pagers = [...document.querySelectorAll("nav")];

// All photos in the chosen order; those of them that the search finds; and of those, the group's.
let sorted, found, shown;
let foundSizes;

const pageCount = () => Math.max(Math.ceil(shown.length / PAGE_SIZE), 1);

function card(photo) {
  const name = photo.photo;
  const labels = codesOf(photo.any_warning).map(labelOf).join(", ");
  const onclick = () => go({ photo: name });
  const mark = { className: "mark", value: name, ariaLabel: `Mark wrong: ${name}` };
  return element(
    "li",
    {},
    element(
      "button",
      { className: "open", value: name, onclick },
      picture(photo.picture, ""),
      element("bdi", {}, name),
      figures(photo),
      photo.warning && element("span", { className: "warning grave" }, `No figures: ${labels}`),
      !photo.warning &&
        labels &&
        element("span", { className: "warning" }, `Main facade: ${labels}`),
    ),
    element("button", { ...mark, onclick: () => toggleMark(photo) }, "Wrong"),
  );
}

function chooseCards({ sort, order, search, show }) {
  sorted = inOrder(sort, order === "down");
  found = named(sorted, search);
  foundSizes = found === sorted ? runSizes : sizesOfGroups(found);
  shown = found.filter(show === "marked" ? isMarked : (photo) => photo.groups.includes(show));
  if (byId("search").value !== search) byId("search").value = search;
  byId("filter").value = show;
  byId("explained").replaceChildren(...(explanations.has(show) ? [explained(show)] : []));
  for (const button of document.querySelectorAll(".group"))
    button.ariaPressed = button.value === show && !search;
  for (const button of sorters) {
    const isChosen = button.value === sort;
    const { title } = button.dataset;
    button.ariaPressed = isChosen;
    button.textContent = isChosen ? `${title} ${order === "up" ? "↑" : "↓"}` : title;
    button.ariaLabel = isChosen
      ? `${title}, ${order === "up" ? "ascending" : "descending"}`
      : title;
  }
}

function showPage(page) {
  const start = (page - 1) * PAGE_SIZE;
  const part = shown.slice(start, start + PAGE_SIZE);
  byId("cards").replaceChildren(...part.map(card));
  byId("count").textContent = part.length
    ? `Photos ${count(start + 1)} to ${count(start + part.length)} of ${count(shown.length)}`
    : "No photos";
  for (const pager of pagers) {
    pager.hidden = pageCount() === 1;
    Object.assign(pager.querySelector("input"), { value: page, max: pageCount() });
    pager.querySelector("span").textContent = count(pageCount());
    dimEnds(pager, page - 1, pageCount());
  }
}

// All the letters of one search are one step of Back.
byId("search").oninput = ({ target }) => go({ search: target.value, page: 1 }, "typing");
byId("filter").onchange = ({ target }) => go({ show: target.value, page: 1 });
for (const button of sorters)
  button.onclick = () => {
    const order = button.value === place.sort && place.order === "up" ? "down" : "up";
    go({ sort: button.value, order, page: 1 });
  };
for (const pager of pagers) {
  const turn = (wanted, selector) => {
    const page = clamp(wanted, 1, pageCount());
    pager.querySelector("input").value = place.page;
    if (page === place.page) return;
    go({ page });
    if (pager === pagers[0]) return;
    byId("top").scrollIntoView();
    pagers[0].querySelector(selector).focus();
  };
  pager.querySelector("input").onchange = ({ target }) => turn(Math.round(target.value), "input");
  for (const button of pager.querySelectorAll("button")) {
    const { step } = button.dataset;
    button.onclick = () => turn(place.page + Number(step), `[data-step="${step}"]`);
  }
}

// The reader's place lives in the address, so that Back, reload and bookmarks keep it.

const START = {
  search: "",
  show: "all",
  sort: "photo",
  order: "up",
  page: 1,
  photo: "",
  view: "overlay",
};
let place = {};

/** What an address names but this run lacks is passed over. */
function placeInAddress() {
  const wanted = { ...START, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
  const choices = { show: byId("filter").options, sort: sorters, view: viewButtons };
  for (const [key, controls] of Object.entries(choices))
    if (![...controls].some(({ value }) => value === wanted[key])) wanted[key] = START[key];
  return {
    ...wanted,
    order: wanted.order === "down" ? "down" : "up",
    page: parseInt(wanted.page) || 1,
  };
}

/** Each move is a step of Back, unless it is "in place", or "typing" that goes on. */
function go(changes, manner) {
  const next = { ...place, ...changes };
  const differing = Object.keys(START).filter((key) => next[key] !== START[key]);
  const address = `#${new URLSearchParams(differing.map((key) => [key, next[key]]))}`;
  if (manner === "in place" || (manner && manner === history.state))
    history.replaceState(history.state, "", address);
  else history.pushState(manner, "", address);
  arrive(next);
}

/** Redraw only what differs, so that the focus and the scrolling stay where they are. */
function arrive(next) {
  const hasNewList = ["search", "show", "sort", "order"].some((key) => next[key] !== place[key]);
  if (hasNewList) chooseCards(next);
  const page = clamp(next.page, 1, pageCount());
  if (hasNewList || page !== place.page) showPage(page);
  place = { ...next, page };
  if (photosByName.has(place.photo)) showPhoto(photosByName.get(place.photo));
  else if (opened) closePhoto();
  showMarks();
}

addEventListener("popstate", () => arrive(placeInAddress()));
loadMarks();
arrive(placeInAddress());
document.querySelector("main").ariaBusy = false;

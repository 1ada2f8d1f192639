// The photos that the reader has marked as wrong. The browser keeps them, apart for each run.

const MARKS_KEY = `gpufacade marks ${data.fingerprint} ${location.pathname}`;
let marks = new Map(); // from a name to the result that was marked

// A later run into the same folder may give the name to another photo, which is then not marked.
const resultOf = (photo) =>
  `${photo.windows} ${photo.doors} ${photo.window_to_wall_ratio} ${photo.warning}`;
const isMarked = (photo) => marks.has(photo.photo) && marks.get(photo.photo) === resultOf(photo);

/** A browser may refuse to store. The marks then last as long as the page, and it says so. */
function withStorage(use) {
  try {
    if (byId("unkept").hidden) use(localStorage);
  } catch {
    byId("unkept").hidden = false;
  }
}

function loadMarks() {
  withStorage((storage) => (marks = new Map(JSON.parse(storage.getItem(MARKS_KEY)))));
}

function changeMarks(change) {
  loadMarks(); // another tab may have changed them
  change();
  withStorage((storage) => storage.setItem(MARKS_KEY, JSON.stringify([...marks])));
  showMarks();
}

function toggleMark(photo) {
  changeMarks(() =>
    isMarked(photo) ? marks.delete(photo.photo) : marks.set(photo.photo, resultOf(photo)),
  );
}

function showMarks() {
  const marked = photos.filter(isMarked).length;
  for (const button of document.querySelectorAll(".mark[value]"))
    button.ariaPressed = isMarked(photosByName.get(button.value));
  byId("marked").textContent = `${count(marked)} marked wrong`;
  byId("save").ariaDisabled = byId("clear").ariaDisabled = !marked;
  showChoices();
}

byId("save").onclick = () => {
  const lines = photos.filter(isMarked).map(({ photo }) => `${photo}\n`);
  if (!lines.length) return;
  const href = URL.createObjectURL(new Blob(lines, { type: "text/plain" }));
  element("a", { href, download: "marked-photos.txt" }).click();
};
byId("clear").onclick = () => {
  if (!photos.some(isMarked) || !confirm("Clear all marks of this run?")) return;
  changeMarks(() => marks.clear());
  if (place.show === "marked") go({ show: "all" });
};
addEventListener("storage", () => {
  loadMarks();
  showMarks();
});

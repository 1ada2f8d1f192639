// The photos that the reader has marked as wrong. The browser keeps them, apart for each run.

const MARKS_KEY = `gpufacade marks ${data.run}`;
let marks = new Set();

/** A browser may refuse to store. The marks then last as long as the page, and it says so. */
function withStorage(use) {
  try {
    if (byId("unkept").hidden) use(localStorage);
  } catch {
    byId("unkept").hidden = false;
  }
}

function loadMarks() {
  withStorage((storage) => (marks = new Set(JSON.parse(storage.getItem(MARKS_KEY)))));
}

function changeMarks(change) {
  loadMarks(); // another tab may have changed them
  change();
  withStorage((storage) => storage.setItem(MARKS_KEY, JSON.stringify([...marks])));
  showMarks();
}

const isMarked = (photo) => marks.has(photo.photo);
const toggleMark = (name) => changeMarks(() => marks.delete(name) || marks.add(name));

function showMarks() {
  const marked = photos.filter(isMarked).length;
  for (const button of document.querySelectorAll(".mark")) button.ariaPressed = marks.has(button.value);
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
  if (marks.size && confirm("Clear all marks of this run?")) changeMarks(() => marks.clear());
};
addEventListener("storage", () => {
  loadMarks();
  showMarks();
});

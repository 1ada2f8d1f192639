// The spread of the figures and the warnings, and the Show list, which offers the same groups.

const runSizes = sizesOfGroups(photos);
const sizeOf = (group) => runSizes.get(group) ?? 0;
const titles = new Map([
  ["all", "all photos"],
  ["marked", "marked wrong"],
  ["warned", "with a warning"],
  ["unwarned", "without a warning"],
  ["blank", "without figures"],
]);

/** `bars` has a group, its words and its tick for each. A figure that no photo has is left out. */
function showSpread(key, bars) {
  const panel = byId(`spread-${key}`);
  const values = photos.map((it) => it[key]).filter((it) => it !== null);
  panel.hidden = !values.length;
  if (!values.length) return;
  const sorted = Float64Array.from(values).sort();
  const middle = (sorted.length - 1) / 2;
  const median = (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
  panel.querySelector("p").textContent =
    `Median ${key === "storeys" ? median : median.toFixed(2)}, of ${count(values.length)} with this figure`;
  const highest = Math.max(...bars.map(({ group }) => sizeOf(group)));
  for (const { group, words, tick } of bars) {
    titles.set(group, `${FIGURES[key]} ${words}`);
    const button = bar("button", sizeOf(group) / highest, { className: "group", value: group });
    button.append(element("span", {}, tick));
    button.title = button.ariaLabel = `${titles.get(group)} (${count(sizeOf(group))})`;
    button.tabIndex = -1; // the keyboard has the Show list
    button.disabled = !sizeOf(group);
    panel.querySelector(".spread").append(button);
  }
}

function ratioBars(key) {
  const edge = (step) => (step / RATIO_STEPS).toFixed(2);
  return range(LAST_RATIO_BAR + 1).map((step) => ({
    group: `${key}-${step}`,
    words: step < LAST_RATIO_BAR ? `${edge(step)} to ${edge(step + 1)}` : `${edge(step)} or more`,
    tick: step % 2 ? "" : `${step / RATIO_STEPS}${step < LAST_RATIO_BAR ? "" : "+"}`,
  }));
}

function storeysBars() {
  return range(LAST_STOREYS_BAR + 1)
    .slice(1)
    .map((storeys) => ({
      group: `storeys-${storeys}`,
      words: storeys < LAST_STOREYS_BAR ? `${storeys}` : `${storeys} or more`,
      tick: storeys < LAST_STOREYS_BAR ? `${storeys}` : `${storeys}+`,
    }));
}

/** A button for each code in a column, the commonest first. */
function showWarnings(column, about) {
  const codes = [...new Set([...new Set(data.cards[column])].flatMap(codesOf))];
  byId(column).hidden = !codes.length;
  for (const code of codes.sort((a, b) => sizeOf(b) - sizeOf(a))) {
    titles.set(code, about + labelOf(code));
    const size = element("b", {}, count(sizeOf(code)));
    byId(column).append(
      element("button", { className: "group", value: code }, labelOf(code), " ", size),
    );
  }
}

showWarnings("warning", "");
showWarnings("facade_warning", "main facade: ");
showSpread("facade_ratio", ratioBars("facade_ratio"));
showSpread("storeys", storeysBars());
showSpread("window_to_wall_ratio", ratioBars("window_to_wall_ratio"));
byId("warnings").hidden = !sizeOf("warned");
for (const button of document.querySelectorAll(".total"))
  button.textContent = `${count(sizeOf(button.value))} ${titles.get(button.value)}`;
for (const group of titles.keys())
  if (sizeOf(group) || ["all", "marked"].includes(group)) byId("filter").add(new Option("", group));

/** The list's counts are among the photos that the search has found. */
function showChoices() {
  for (const option of byId("filter").options) {
    const size =
      option.value === "marked" ? found.filter(isMarked).length : foundSizes.get(option.value);
    option.text = `${titles.get(option.value)} (${count(size ?? 0)})`;
  }
}

// A press shows just that group, and a second one all photos again.
for (const button of document.querySelectorAll(".group"))
  button.onclick = () => {
    go({ show: button.ariaPressed === "true" ? "all" : button.value, search: "", page: 1 });
    if (byId("top").getBoundingClientRect().bottom > innerHeight - 100)
      byId("choices").scrollIntoView();
  };

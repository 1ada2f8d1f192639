// What the cards and the opened photo both show.

const addressOf = (path) => path.split("/").map(encodeURIComponent).join("/");

/** A picture that was deleted, or was not sent with the page, says so. */
function picture(path, alt) {
  const onerror = ({ target }) => target.replaceWith(noPicture());
  return path
    ? element("img", { loading: "lazy", alt, onerror, src: addressOf(path) })
    : noPicture();
}

const noPicture = () => element("span", { className: "missing" }, "The picture is missing.");

function textOf(row, key) {
  const value = key.endsWith("ratio") ? row[key]?.toFixed(2) : row[key];
  if (key === "facade_ratio" && row.facade_ratio_margin)
    return `${value} ± ${row.facade_ratio_margin.toFixed(2)}`;
  if (key === "storeys" && row.storeys_at_least) return `≥ ${row.storeys_at_least}`;
  return `${value ?? "–"}`;
}

function figures(row) {
  const figure = ([key, title]) =>
    key in row && element("span", {}, title, " ", element("b", {}, textOf(row, key)));
  return element("span", { className: "counts" }, ...Object.entries(FIGURES).map(figure));
}

const withCode = (text) =>
  text.split("`").map((part, i) => (i % 2 ? element("code", {}, part) : part));

function explained(code) {
  const { label, meaning, blank, cure } = explanations.get(code) ?? {};
  const line = (title, text) =>
    text && element("p", {}, element("i", {}, title), " ", ...withCode(text));
  return element(
    "div",
    { className: "warning" },
    element("p", {}, element("b", {}, label), " ", element("code", {}, code)),
    line("", meaning),
    line("Left blank:", blank && `${blank}.`),
    line("What to do:", cure),
  );
}

/** Not `disabled`, which would take the keyboard's focus away. */
function dimEnds(scope, place, length) {
  for (const button of scope.querySelectorAll("[data-step]"))
    button.ariaDisabled = clamp(place + Number(button.dataset.step), 0, length - 1) === place;
}

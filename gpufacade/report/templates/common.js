// What the viewer and the page of a run both use.

const byId = (id) => document.getElementById(id);
const range = (length) => [...Array(length).keys()];
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const count = (number) => number.toLocaleString("en");

/** A new element. Strings among its children are always text, and null or false is no child. */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

/** An element that the style sheet fills to a share of its length. */
function bar(tag, share, properties, ...children) {
  const node = element(tag, properties, ...children);
  node.style.setProperty("--share", share);
  return node;
}

/** A `Response` with the bytes that were given to `deflated`, in page.py. */
function inflated(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

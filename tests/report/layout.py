"""What a reader would find wrong with a page as it is laid out."""

_UNREADABLE = """scope => {
  const found = [], walker = document.createTreeWalker(scope, NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode()); ) {
    const owner = node.parentElement, text = node.data.trim(), span = new Range();
    if (!text || !owner.checkVisibility() || owner.closest("#confusion table")) continue;
    span.selectNodeContents(node);
    const room = owner.closest("td, th, .scroll, section, body").getBoundingClientRect();
    const frame = (owner.closest(".scroll, section") ?? scope).getBoundingClientRect();
    const right = Math.min(room.right, frame.right, document.documentElement.clientWidth);
    for (const box of span.getClientRects())
      if (box.left < room.left - 1 || box.right > right + 1) found.push(text);
    if (parseFloat(getComputedStyle(owner).fontSize) < 11) found.push(text);
  }
  if (document.documentElement.scrollWidth > document.documentElement.clientWidth)
    found.push("the page scrolls sideways");
  return found;
}"""


def unreadable(page):
    """Text that is tiny, out of sight, or over its neighbour. Only the matrix may scroll."""
    return page.eval_on_selector("body", _UNREADABLE)


_IN_SIGHT = """node => {
  const { left, top, right, bottom } = node.getBoundingClientRect();
  const corners = [left + 3, right - 3].flatMap((x) => [[x, top + 3], [x, bottom - 3]]);
  return corners.every((corner) => node.contains(document.elementFromPoint(...corner)));
}"""


def in_sight(page, selector):
    """Whether all of an element is in the window, with nothing over its corners."""
    return page.eval_on_selector(selector, _IN_SIGHT)

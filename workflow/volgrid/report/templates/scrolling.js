// Saves and restores the reader's scroll position on the report page, and keeps tables readable as they scroll.
//
// The position is stored in the address as `at=<panel key>~<pixels past the panel's top>`. Unlike a distance from the
// top of the page, that still holds when another asset makes the panels above taller or shorter.

import { addressParameters, saveInAddress } from "./address.js";
import { findAll, findOne } from "./elements.js";
import { medium } from "./theme.js";

/** The position is saved once scrolling has paused for this long. Browsers limit how often an address may change. */
const SCROLL_PAUSE_MS = 150;
/** A link to a panel leaves this gap between the page's header and the panel. */
const GAP_ABOVE_PANEL_PIXELS = 8;

/** Returns the lower edge of the page's sticky header, in pixels from the top of the window. */
function headerBottom() {
  return findOne("header").getBoundingClientRect().bottom;
}

function visiblePanels() {
  return findAll(".view:not([hidden]) .panel:not([hidden])");
}

/** Stores the first panel that shows under the header, and how far it has scrolled past it. */
export function saveScrollPosition() {
  const panel = visiblePanels().find((element) => element.getBoundingClientRect().bottom > headerBottom());
  if (scrollY === 0 || !panel) {
    saveInAddress({ at: null });
  } else {
    const pixelsPastTop = Math.round(headerBottom() - panel.getBoundingClientRect().top);
    saveInAddress({ at: `${panel.dataset.panel}~${pixelsPastTop}` });
  }
}

/**
 * Scrolls to the position in the address, or to the top. If that panel is hidden, the page stays where it is.
 * @param {HTMLElement} view The section of the view that is shown.
 */
export function restoreScrollPosition(view) {
  const [key, offset] = (addressParameters().get("at") ?? "").split("~");
  if (!key) {
    scrollTo(0, 0);
    return;
  }
  const panel = visiblePanels().find((element) => element.dataset.panel === key);
  const pixelsPastTop = Number(offset ?? -GAP_ABOVE_PANEL_PIXELS);
  if (!panel || !Number.isFinite(pixelsPastTop)) return;
  const top = scrollY + panel.getBoundingClientRect().top - headerBottom() + pixelsPastTop;
  // A view that has become shorter must still reach that far.
  view.style.minHeight = `${top + innerHeight - view.offsetTop}px`;
  scrollTo(0, top);
}

/**
 * Moves each table's headings down, so that they stay just under the page's header.
 * CSS cannot make them sticky inside a frame that scrolls sideways.
 */
export function keepHeadingsInSight() {
  for (const head of findAll(".view:not([hidden]) thead")) {
    const table = /** @type {HTMLElement} */ (head.parentElement).getBoundingClientRect();
    const maxShift = table.height - 2 * head.offsetHeight;
    const shift = medium.isPaper ? 0 : Math.min(headerBottom() - table.top, maxShift);
    head.style.transform = shift > 0 ? `translateY(${shift}px)` : "";
  }
}

/** Marks each table that is wider than its frame. The CSS then tells the reader to scroll sideways. */
export function markWideTables() {
  for (const frame of findAll(".view:not([hidden]) .content > .scroll")) {
    // Widths are rounded, so a table that fits can seem a pixel too wide.
    frame.classList.toggle("wide", frame.scrollWidth > frame.clientWidth + 1);
  }
}

/** Starts to save the position after each scroll, and before each click, since a click may leave the view. */
export function trackScrolling() {
  let timer = 0;
  function saveUnlessDrawing() {
    if (document.body.ariaBusy === "false" && !medium.isPaper) saveScrollPosition();
  }
  history.scrollRestoration = "manual";
  window.addEventListener("scroll", () => {
    keepHeadingsInSight();
    clearTimeout(timer);
    timer = setTimeout(saveUnlessDrawing, SCROLL_PAUSE_MS);
  });
  window.addEventListener("click", saveUnlessDrawing, true);
  window.addEventListener("hashchange", () => clearTimeout(timer));
}

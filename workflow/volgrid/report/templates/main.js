// Starts the report page: it connects the browser's events and the page's fixed controls to the other modules.
//
// The page's state lives in its address (address.js). When that changes, views.js shows the view that it names, with
// data that payloads.js unpacks from the page itself. page/bundling.py joins all these modules into one inline script.

import { REDRAW_EVENT, addressWith } from "./address.js";
import { saveText, saveUrl } from "./downloads.js";
import { findAll, findOne } from "./elements.js";
import { PRINT_WIDTH_PIXELS } from "./plots.js";
import { keepHeadingsInSight, saveScrollPosition, trackScrolling } from "./scrolling.js";
import { medium } from "./theme.js";
import { redrawPanels, showView } from "./views.js";

/** A table is shrunk to this share of the paper's width, since its text does not scale exactly. */
const PRINTED_TABLE_WIDTH_SHARE = 0.97;

async function showViewOrError() {
  try {
    await showView();
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    findOne("#problem").textContent = `This browser could not draw the report (${message}).`;
    document.body.ariaBusy = "false";
    throw error;
  }
}

/**
 * Lays the view out for paper, or for the screen again. Paper gets light charts, long tables and open explanations.
 * @param {boolean} isPaper
 */
function layOutFor(isPaper) {
  medium.isPaper = isPaper;
  redrawPanels();
  keepHeadingsInSight();
  for (const details of findAll(isPaper ? "details:not([open])" : "details.opened-for-print")) {
    details.toggleAttribute("open", isPaper);
    details.classList.toggle("opened-for-print", isPaper);
  }
  for (const table of findAll(".view:not([hidden]) table")) {
    table.classList.toggle("on-paper", isPaper);
    if (isPaper) shrinkToPaper(table);
    else table.style.cssText = "";
  }
}

/**
 * Measures a table at its narrowest, and scales it down if that is still too wide. Paper cannot scroll.
 * @param {HTMLElement} table
 */
function shrinkToPaper(table) {
  table.style.cssText = "width: min-content";
  const scale = Math.min(1, (PRINTED_TABLE_WIDTH_SHARE * PRINT_WIDTH_PIXELS) / table.offsetWidth);
  table.style.cssText = `zoom: ${scale}`;
}

/** Connects the menus, and the download buttons that report.html already holds. */
function connectControls() {
  findOne("#selection").onchange = (event) => {
    const menu = /** @type {HTMLSelectElement} */ (event.target);
    saveScrollPosition();
    location.hash = addressWith({ [menu.id]: menu.value });
  };
  findOne("#save-settings").onclick = () => saveText("study.yaml", findOne("#settings").textContent);
  for (const figure of findAll("figure")) {
    const button = /** @type {HTMLButtonElement} */ (findOne("button", figure));
    const image = /** @type {HTMLImageElement} */ (findOne("img", figure));
    button.onclick = () => saveUrl(button.value, image.src);
  }
}

function connectWindowEvents() {
  window.addEventListener("pageshow", showViewOrError);
  window.addEventListener("hashchange", showViewOrError);
  window.addEventListener(REDRAW_EVENT, redrawPanels);
  window.addEventListener("beforeprint", () => layOutFor(true));
  window.addEventListener("afterprint", () => layOutFor(false));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redrawPanels);
  // Only the width matters to a chart. A phone changes the height whenever its address bar slides away.
  let windowWidth = innerWidth;
  window.addEventListener("resize", () => {
    if (innerWidth !== windowWidth && !medium.isPaper) redrawPanels();
    windowWidth = innerWidth;
  });
}

connectControls();
connectWindowEvents();
trackScrolling();

// Shows the view (the tab) of the report page that the address names, and fills its panels for the selection.
// report.html has an empty box for every panel. Other modules draw each kind of panel.

import { MENUS, readSelection, unknownNamesInAddress, updateAllLinks } from "./address.js";
import { drawDateRanking, loadRankingInputs } from "./date_ranking.js";
import { addNote, findAll, findOne } from "./elements.js";
import { drawPairGrid, drawRegimeGrid } from "./grids.js";
import { drawIntervalChart } from "./interval_chart.js";
import { drawLineChart } from "./line_chart.js";
import { loadChart, loadPlotly, loadRows } from "./payloads.js";
import { keepHeadingsInSight, markWideTables, restoreScrollPosition } from "./scrolling.js";
import { findOption, labelOf, scopeLabel, study } from "./study.js";
import { drawTable } from "./tables.js";
import { drawTiles } from "./tiles.js";

/** @import { PageSelection, Panel, Redraw } from "./types.js" */

/** The content of a panel that has nothing to show for the selection. */
const NOTHING = Symbol("nothing to show");
/** The content of a panel whose rows exist, but were left out to keep the page small. */
const LEFT_OUT = Symbol("left out of the page");

/** These tables, of the recommended model's backtests and the selected asset's problems, have rows for portfolios too. */
const TABLES_WITH_PORTFOLIOS = ["backtests", "own_problems"];

/**
 * The function that draws each kind of panel, from the content that `loadContent` gives for that kind.
 * @type {Record<string, (box: HTMLElement, panel: Panel, selection: PageSelection, content: any) => Redraw | void>}
 */
const DRAW_BY_KIND = {
  tiles: drawTiles,
  table: drawTable,
  span: drawDateRanking,
  pairs: drawPairGrid,
  regimes: drawRegimeGrid,
  intervals: drawIntervalChart,
  lines: drawLineChart,
};

/**
 * The functions that draw the present view's panels again.
 * @type {Redraw[]}
 */
let redraws = [];
let shownView = "";
/** This counts the calls of `showView`, so that a call can stop once a later call has begun. */
let latestRequest = 0;

/**
 * Returns what a panel draws, or NOTHING, or LEFT_OUT.
 * @param {Panel} panel
 * @param {PageSelection} selection
 */
async function loadContent(panel, selection) {
  if (panel.kind === "text" || (panel.filtered_by.includes("portfolio") && !selection.portfolio)) return NOTHING;
  if (panel.kind === "span") return (await loadRankingInputs(panel, selection)) ?? NOTHING;
  if (panel.kind === "lines" || panel.kind === "intervals") await loadPlotly();
  if (panel.kind === "lines") return (await loadChart(panel, selection)) ?? NOTHING;
  const rows = await loadRows(panel, selection);
  if (rows === null) return LEFT_OUT;
  return rows.length ? rows : NOTHING;
}

/**
 * Says whether a panel with nothing to show stays on the page, to say why. A panel for single assets is
 * hidden while a portfolio is selected.
 * @param {Panel} panel
 * @param {PageSelection} selection
 */
function staysWhenEmpty(panel, selection) {
  const isForSingleAssets = panel.filtered_by.includes("asset") && !TABLES_WITH_PORTFOLIOS.includes(panel.source);
  return Boolean(panel.empty_message) && !(selection.portfolio && isForSingleAssets);
}

/**
 * @param {Panel} panel
 * @param {PageSelection} selection
 */
function emptyMessage(panel, selection) {
  if (panel.filtered_by.includes("horizon") && !findOption("horizon", selection.horizon)?.is_compared) {
    return "This horizon has a value at risk, but the models were not compared at it.";
  }
  return panel.empty_message;
}

/**
 * @param {HTMLElement} element
 * @param {Panel} panel
 * @param {PageSelection} selection
 * @param {unknown} content
 */
function fillPanel(element, panel, selection, content) {
  findOne(".scope", element).textContent = scopeLabel(panel, selection);
  if (panel.kind === "text") return;
  const box = findOne(".content", element);
  for (const area of findAll(".plot", box)) Plotly.purge(area);
  box.replaceChildren();
  element.hidden = content === NOTHING && !staysWhenEmpty(panel, selection);
  if (content === NOTHING) {
    addNote(box, emptyMessage(panel, selection));
  } else if (content === LEFT_OUT) {
    const file = `tables/${panel.source}.csv`;
    addNote(box, `To keep this page small, these rows are left out for this asset. They are in ${file}.`);
  } else {
    const redraw = DRAW_BY_KIND[panel.kind](box, panel, selection, content);
    if (redraw) redraws.push(redraw);
  }
}

/**
 * Makes the menus, the tabs and the window's title match the selection, and shows the selected view.
 * @param {PageSelection} selection
 */
function showNavigation(selection) {
  for (const menu of MENUS) /** @type {HTMLSelectElement} */ (findOne(`#${menu}`)).value = selection[menu];
  for (const option of /** @type {HTMLOptionElement[]} */ (findAll("#asset option"))) {
    option.disabled = selection.view === "portfolios" && !findOption("asset", option.value)?.is_portfolio;
  }
  updateAllLinks();
  for (const tab of findAll("nav a")) tab.ariaCurrent = tab.dataset.view === selection.view ? "page" : null;
  for (const section of findAll(".view")) section.hidden = section.id !== `view-${selection.view}`;
  document.title = `${study.name}: ${labelOf("view", selection.view)}`;
}

/**
 * Shows the sentences that belong to the selection: the text panels' parts, and the notes above the panels.
 * @param {PageSelection} selection
 */
function showTexts(selection) {
  for (const key of /** @type {const} */ (["estimator", "horizon"])) {
    for (const element of findAll(`[data-${key}]`)) element.hidden = element.dataset[key] !== selection[key];
  }
  const notes = [findOption("asset", selection.asset)?.note];
  if (selection.portfolio && ["forecasts", "tests"].includes(selection.view)) {
    notes.unshift("This is a portfolio. The Portfolios tab has its charts and tests.");
  }
  for (const element of findAll(".asset-note")) element.textContent = notes.filter(Boolean).join(" ");
  const unknownNames = unknownNamesInAddress().join(" or ");
  findOne("#problem").textContent = unknownNames ? `This study has no ${unknownNames}, so another is shown.` : "";
}

/** On a narrow screen the tabs scroll sideways. This brings the selected one to the middle. */
function centreSelectedTab() {
  const tabs = findOne("nav");
  const selectedTab = findOne("nav [aria-current]");
  tabs.scrollLeft = selectedTab.offsetLeft - (tabs.clientWidth - selectedTab.offsetWidth) / 2;
}

/** Loads and draws the view and the selection that the address names. */
export async function showView() {
  latestRequest += 1;
  const request = latestRequest;
  const selection = readSelection();
  const section = findOne(`#view-${selection.view}`);
  const elements = findAll("[data-panel]", section);
  const panels = elements.map((element) => {
    const key = /** @type {string} */ (element.dataset.panel);
    return { ...study.panels[key], key };
  });
  document.body.ariaBusy = "true";
  const contents = await Promise.all(panels.map((panel) => loadContent(panel, selection)));
  if (request !== latestRequest) return;

  // Nothing is awaited from here on, so headings and numbers change together and no number is under a wrong name.
  const hadFocusInView = Boolean(document.activeElement?.closest(".view"));
  showNavigation(selection);
  showTexts(selection);
  // The view keeps its height while its panels are empty, or the page would jump.
  section.style.minHeight = `${section.offsetHeight}px`;
  redraws = [];
  elements.forEach((element, index) => fillPanel(element, panels[index], selection, contents[index]));
  section.style.minHeight = "";
  markWideTables();
  restoreScrollPosition(section);
  keepHeadingsInSight();
  // A link in the previous view had the keyboard's focus, and is hidden.
  if (hadFocusInView && shownView !== selection.view) section.focus({ preventScroll: true });
  centreSelectedTab();
  shownView = selection.view;
  document.body.ariaBusy = "false";
}

/** Draws the present view's panels again, from the content that they already have. */
export function redrawPanels() {
  for (const redraw of redraws) redraw();
  markWideTables();
}

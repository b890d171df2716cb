// Shows the view that the address names, and fills its panels.

const DRAW = {
  ...{ tiles: drawTiles, table: drawTable, span: drawSpan, pairs: drawPairs, regimes: drawRegimes },
  ...{ intervals: drawIntervals, lines: drawLines },
};
let redraws = [];
let currentView = null;
let latestRender = 0;

function scopeOf(panel, selection) {
  if (!panel.follows.length) return "Whole study";
  const part = (axis) => (panel.follows.includes(axis) ? label(axis, selection[axis]) : null);
  const subject = panel.follows.includes("portfolio") ? label("asset", selection.asset) : part("asset");
  return [subject ?? "All assets", part("estimator"), part("horizon")].filter(Boolean).join(" · ") + panel.aside;
}

function whyEmpty(panel, selection, content) {
  if (content === null && panel.kind !== "lines") {
    return `To keep this page small, these rows are left out for this asset. They are in tables/${panel.source}.csv.`;
  }
  if (panel.follows.includes("horizon") && !entry("horizon", selection.horizon).is_compared) {
    return "This horizon has a value at risk, but the models were not compared at it.";
  }
  return panel.empty;
}

async function contentOf(panel, selection) {
  if (panel.kind === "text" || (panel.follows.includes("portfolio") && !selection.portfolio)) return [];
  if (panel.kind === "span") return spanContent(panel, selection);
  if (["lines", "intervals"].includes(panel.kind)) await loadPlotly();
  return panel.kind === "lines" ? chartOf(panel, selection) : rowsOf(panel, selection);
}

function fillPanel(element, panel, selection, content) {
  element.querySelector(".scope").textContent = scopeOf(panel, selection);
  if (panel.kind === "text") return;
  const box = element.querySelector(".content");
  for (const area of all(".plot", box)) Plotly.purge(area);
  box.replaceChildren();
  const isEmpty = !content || content.length === 0;
  const reason = isEmpty ? whyEmpty(panel, selection, content) : "";
  const isOfAssets = panel.follows.includes("asset") && !["backtests", "own_problems"].includes(panel.source);
  const isExpected = panel.empty && !(selection.portfolio && isOfAssets);
  element.hidden = isEmpty && !isExpected && (content !== null || panel.kind === "lines");
  if (isEmpty) add(box, "p", reason, "note");
  else redraws.push(DRAW[panel.kind](box, panel, selection, content));
}

function showSelection(selection) {
  for (const axis of AXES) document.getElementById(axis).value = selection[axis];
  for (const axis of ["estimator", "horizon"]) {
    for (const element of all(`[data-${axis}]`)) element.hidden = element.dataset[axis] !== selection[axis];
  }
  for (const option of all("#asset option")) {
    option.disabled = selection.view === "portfolios" && !entry("asset", option.value).is_portfolio;
  }
  all("a[data-view]").forEach(pointLink);
  for (const link of all("nav a")) link.ariaCurrent = link.dataset.view === selection.view ? "page" : null;
  for (const section of all(".view")) section.hidden = section.id !== `view-${selection.view}`;
  const isForAssets = selection.portfolio && ["forecasts", "tests"].includes(selection.view);
  const elsewhere = "This is a portfolio. The Portfolios tab has its charts and tests.";
  const notes = [isForAssets && elsewhere, entry("asset", selection.asset).note];
  for (const note of all(".asset-note")) note.textContent = notes.filter(Boolean).join(" ");
  const unknown = unknownInAddress().join(" or ");
  document.getElementById("problem").textContent = unknown && `This study has no ${unknown}, so another is shown.`;
  document.title = `${study.name}: ${label("view", selection.view)}`;
}

async function render() {
  const selection = readSelection();
  const turn = ++latestRender;
  const section = document.getElementById(`view-${selection.view}`);
  const elements = all("[data-panel]", section);
  const panels = elements.map(({ dataset }) => ({ ...study.panels[dataset.panel], key: dataset.panel }));
  document.body.ariaBusy = true;
  const contents = await Promise.all(panels.map((panel) => contentOf(panel, selection)));
  if (turn !== latestRender) return;

  // Headings and numbers change together, so that no number is ever under the wrong name.
  const cameFromView = document.activeElement.closest(".view");
  showSelection(selection);
  section.style.minHeight = `${section.offsetHeight}px`; // Keeps the page from jumping while panels are empty.
  redraws = [];
  elements.forEach((element, i) => fillPanel(element, panels[i], selection, contents[i]));
  section.style.minHeight = "";
  markWideTables();
  goToPlace(section);
  keepHeadingsInSight();
  if (currentView !== selection.view && cameFromView) section.focus({ preventScroll: true });
  const [nav, current] = ["nav", "nav [aria-current]"].map((selector) => document.querySelector(selector));
  nav.scrollLeft = current.offsetLeft - (nav.clientWidth - current.offsetWidth) / 2;
  currentView = selection.view;
  document.body.ariaBusy = false;
}

function redrawAll() {
  for (const redraw of redraws) redraw?.();
  markWideTables();
}

function setPrinting(on) {
  printing = on;
  redrawAll();
  keepHeadingsInSight();
  for (const details of all(on ? "details:not([open])" : "details.opened-for-print")) {
    details.open = on;
    details.classList.toggle("opened-for-print", on);
  }
  // Paper cannot scroll, so a table that is too wide is made smaller.
  for (const table of all(".view:not([hidden]) table")) {
    table.classList.toggle("on-paper", on);
    table.style.cssText = on ? "width: min-content" : "";
    if (on) table.style.cssText = `zoom: ${Math.min(1, (0.97 * PRINT_WIDTH) / table.offsetWidth)}`;
  }
}

function renderOrSay() {
  render().catch((error) => {
    document.getElementById("problem").textContent = `This browser could not draw the report (${error.message}).`;
    document.body.ariaBusy = false;
    throw error;
  });
}

function start() {
  let width = innerWidth;
  document.getElementById("selection").onchange = ({ target }) => {
    remember({ at: currentPlace() });
    location.hash = addressOf({ [target.id]: target.value });
  };
  document.getElementById("save-settings").onclick = () =>
    saveText("study.yaml", document.getElementById("settings").textContent);
  for (const button of all("figure button")) {
    button.onclick = () => save(button.value, button.closest("figure").querySelector("img").src);
  }
  window.addEventListener("hashchange", renderOrSay);
  window.addEventListener("pageshow", renderOrSay);
  window.addEventListener("redraw", redrawAll);
  followScrolling();
  window.addEventListener("resize", () => {
    if (width !== innerWidth && !printing) redrawAll();
    width = innerWidth;
  });
  window.addEventListener("beforeprint", () => setPrinting(true));
  window.addEventListener("afterprint", () => setPrinting(false));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redrawAll);
}

start();

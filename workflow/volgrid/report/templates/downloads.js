// Files made in the browser.

function csvCell(value) {
  if (typeof value !== "string") return String(value ?? "");
  // A spreadsheet would run a text that starts like a formula.
  const text = value.replace(/^[-=+@\t\r]/, "'$&");
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** The chosen span, if the panel follows it. */
function chosenDates(panel) {
  const { first, last, isChosen } = readSpan();
  const isFollowed = panel.kind === "span" || (panel.kind === "lines" && panel.source !== "paths");
  return isChosen && isFollowed ? [first ?? "start", "to", last ?? "end"] : [];
}

function fileName(panel, selection, ending) {
  const parts = panel.follows.map((axis) => (axis === "horizon" ? "h" : "") + selection[axis]);
  return [study.name, panel.source, ...parts, ...chosenDates(panel)].join("_").replace(/[^\p{L}\p{N}_-]+/gu, "_") + ending;
}

function save(name, href) {
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

function saveText(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "text/plain;charset=utf-8" }));
  save(name, href);
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

function saveCsv(name, rows) {
  saveText(name, rows.map((row) => `${row.map(csvCell).join(",")}\n`).join(""));
}

function addRowsDownload(tools, panel, selection, currentRows) {
  const names = study.tables[panel.source].columns.map((column) => column.name);
  const lines = () => [names, ...currentRows().map((row) => names.map((name) => row[name]))];
  addButton(tools, "Download CSV", () => saveCsv(fileName(panel, selection, ".csv"), lines()));
}

/** `figure(look)` gives the data and layout. The picture has its title and key, since it leaves the page. */
function addPictureDownload(tools, panel, selection, figure) {
  addButton(tools, "Download PNG", async () => {
    const { data, layout } = figure(theme(false));
    const title = { text: plotlyText([`${panel.title}: ${scopeOf(panel, selection)}`, ...chosenDates(panel)].join(" ")), x: 0.02 };
    const whole = { ...layout, title, showlegend: true, width: 1100, height: layout.height + 120, margin: { t: 60 } };
    const href = await Plotly.toImage({ data, layout: whole }, { format: "png", width: null, height: null, scale: 2 });
    save(fileName(panel, selection, ".png"), href);
  });
}

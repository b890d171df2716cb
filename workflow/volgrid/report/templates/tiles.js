// The selected asset's figures, in large type.

const hasFailed = (result) => result?.startsWith("failed");

/** The result of one measure's own backtest, at the level of its tile. */
function backtestNote(row, measure) {
  const result = row[`${measure}_result`];
  if (!result || result === "not tested") return "There are too few past forecasts for a backtest.";
  const expected = fixed(0)(row.n * row.level);
  const isRateTold = measure === "var" && !result.includes("full history");
  const rate = isRateTold ? ` ${fixed(0)(row.violations)} of the last ${fixed(0)(row.n)} returns breached it; ${expected} were expected.` : "";
  return `${hasFailed(result) ? "✗" : "✓"} Backtest ${result}.${rate}`;
}

function drawTiles(box, panel, selection, [row]) {
  const spell = (format, name) => formatter({ format }, [row[name]])(row[name]);
  const has = (name) => (row[name] ?? null) !== null;
  const unit = study.period.toLowerCase();
  if (has("origin")) {
    const span = selection.horizon === "1" ? `first trading ${unit}` : `${selection.horizon} trading ${unit}s`;
    add(box, "p", `For the ${span} after ${row.origin}, when the data end.`, "dates");
  }
  const tiles = add(box, "div", "", "tiles");
  function addTile(name, title, text, ...notes) {
    const tile = add(tiles, "div", "", "card");
    add(tile, "h3", title);
    add(tile, "p", text, "use").dataset.column = name;
    add(tile, "p", notes.filter(Boolean).join(" "), "note");
  }

  if (has("volatility")) {
    const unusual = has("percentile") && `Higher than in ${percent(0)(row.percentile)} of past months.`;
    addTile("volatility", "Volatility (annualised)", spell("percent", "volatility"), unusual);
  }
  for (const [name, title] of Object.entries({ var: "value at risk (VaR)", es: "expected shortfall (ES)" })) {
    const [heading, money] = [`${spell("level", "level")} ${title}`, `${name}_money`];
    if (has(money)) {
      const amount = `${spell("money", money)} ${row.currency ?? ""}`.trim();
      addTile(name, heading, amount, `On a capital of ${spell("money", "capital")}.`, backtestNote(row, name));
    } else if (has(name)) {
      addTile(name, heading, spell("fine_percent", name), backtestNote(row, name));
    }
  }
  if (!has("model")) return;
  addTile("model", "Recommended model", label("model", row.model), row.comparison);
  if (!row.warnings) return;
  const link = add(add(box, "p", `${row.warnings} `, "warning"), "a", "Details");
  link.dataset.view = "data";
  pointLink(link);
}

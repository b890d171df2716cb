// The selected asset's figures, in large type.

function drawTiles(box, panel, selection, [row]) {
  const spell = (format, name) => formatter({ format }, [row[name]])(row[name]);
  const has = (name) => (row[name] ?? null) !== null;
  const tiles = add(box, "div", "", "tiles");
  function addTile(name, title, text, aside) {
    const tile = add(tiles, "div", "", "card");
    add(tile, "h3", title);
    add(tile, "p", text, "use").dataset.column = name;
    add(tile, "p", aside, "note");
  }

  if (has("volatility")) {
    const unusual = has("percentile") ? `higher than in ${percent(0)(row.percentile)} of past months` : "";
    addTile("volatility", "Volatility, a year", spell("percent", "volatility"), unusual);
  }
  for (const [name, title] of Object.entries({ var: "Value at risk", es: "Expected shortfall" })) {
    const [heading, money] = [`${title}, ${spell("level", "level")}`, `${name}_money`];
    const failing = row.backtest?.startsWith("fails") ? `. ✗ It ${row.backtest} backtests` : "";
    if (has(money)) {
      const amount = `${spell("money", money)} ${row.currency ?? ""}`.trim();
      addTile(name, heading, amount, `of a capital of ${spell("money", "capital")}${failing}`);
    } else if (has(name)) {
      addTile(name, heading, spell("fine_percent", name), `a fall, as a log return${failing}`);
    }
  }
  if (!has("model")) return;
  const overall = row.standing && `Over all assets: ${row.standing.toLowerCase()}`;
  const here = has("loss_ratio") && `Its loss ratio here is ${spell("ratio", "loss_ratio")}`;
  addTile("model", `Model, on data to ${row.origin}`, label("model", row.model), [overall, here].filter(Boolean).join(". "));
  if (row.warnings) add(box, "p", row.warnings, "warning");
}

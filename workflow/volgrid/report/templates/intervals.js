// A ranking as a chart: each model's error ratio with its interval.

function drawIntervals(box, panel, selection, rows) {
  const area = add(box, "div", "", "plot");
  area.setAttribute("role", "img");
  area.setAttribute("aria-label", `${panel.title}. The ranking’s table has the same numbers.`);

  function trace(row, place, look) {
    const color = colourOf(row.model, look);
    const interval = row.low === null ? "" : ` (${row.low.toFixed(3)} to ${row.high.toFixed(3)})`;
    const reach = { array: [row.high - row.loss_ratio], arrayminus: [row.loss_ratio - row.low] };
    return {
      x: [row.loss_ratio],
      y: [place],
      mode: "markers",
      marker: { color, size: 9 },
      error_x: { ...reach, visible: row.low !== null, symmetric: false, color, width: 0 },
      text: [`${plotlyText(label("model", row.model))}: ${row.loss_ratio.toFixed(3)}${interval}`],
      hoverinfo: "text",
      showlegend: false,
    };
  }

  function figure(look) {
    const height = panel.glance ? Math.max(GLANCE_HEIGHT, 70 + 16 * rows.length) : 80 + 24 * rows.length;
    const layout = baseLayout(box, look, height);
    // One very poor model would squeeze all the others into a point.
    const near = rows.filter((row) => row.loss_ratio <= 2);
    const ends = near.flatMap((row) => [row.low ?? row.loss_ratio, row.high ?? row.loss_ratio]);
    const [low, high] = [Math.min(...ends), Math.max(...ends)];
    const room = 0.05 * (high - low) || 0.05;
    const title = { text: "Error ratio (lower is better)" };
    Object.assign(layout.xaxis, { title, range: [low - room, high + room], fixedrange: true });
    const ticktext = rows.map((row) => plotlyText(label("model", row.model)));
    const range = [rows.length - 0.5, -0.5];
    Object.assign(layout.yaxis, { tickvals: rows.map((_, i) => i), ticktext, range, zeroline: false });
    const line = { color: look.text, width: 1, dash: "dot" };
    layout.shapes = [{ type: "line", x0: 1, x1: 1, yref: "paper", y0: 0, y1: 1, line }];
    const edge = { xref: "paper", x: 1, xanchor: "right", showarrow: false, bgcolor: look.paper };
    layout.annotations = rows.flatMap((row, y) =>
      near.includes(row) ? [] : [{ ...edge, y, text: `${row.loss_ratio.toFixed(3)} →` }],
    );
    return { data: rows.map((row, place) => trace(row, place, look)), layout };
  }

  if (!panel.glance) addPictureDownload(add(box, "div", "", "tools"), panel, selection, figure);
  plot(area, figure);
  return () => plot(area, figure);
}

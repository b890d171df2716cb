// What all charts share.

const PRINT_WIDTH = 680;
const GLANCE_HEIGHT = 250;
const PLOT_CONFIG = { displayModeBar: false, showTips: false, doubleClick: false, showAxisRangeEntryBoxes: false };

/** Plotly reads tags in names, and %{...} in what it shows on hovering. */
const plotlyText = (text) => text.replace(/[&<>%]/g, (letter) => `&#${letter.charCodeAt(0)};`);

function baseLayout(box, look, height) {
  const axis = { gridcolor: look.grid, linecolor: look.grid, zerolinecolor: look.outcome, automargin: true };
  return {
    width: printing ? PRINT_WIDTH : box.clientWidth,
    height,
    margin: { l: 8, r: 12, t: 20, b: 8 },
    font: { family: "system-ui, sans-serif", size: 12, color: look.text },
    paper_bgcolor: look.paper,
    plot_bgcolor: look.paper,
    hoverlabel: { bgcolor: look.paper, bordercolor: look.outcome, font: { color: look.text }, namelength: -1 },
    showlegend: false,
    xaxis: { ...axis },
    yaxis: { ...axis, fixedrange: true },
  };
}

function plot(area, figure) {
  const { data, layout } = figure(theme(isDark()));
  return Plotly.react(area, data, layout, PLOT_CONFIG);
}

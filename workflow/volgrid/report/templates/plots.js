// Holds what the report page's charts share: a plotly layout in the page's colours, and the call that draws a figure.

import { currentTheme, medium } from "./theme.js";

/** @import { FigureBuilder, PlotlyObject, Theme } from "./types.js" */

/** This width fits between the margins of an A4 sheet. */
export const PRINT_WIDTH_PIXELS = 680;
/** The Summary tab's compact charts have this height, so that they fit on the first screen. */
export const COMPACT_HEIGHT_PIXELS = 250;

/** The page has its own buttons for zooming, so plotly's controls are turned off. */
const PLOT_CONFIG = { displayModeBar: false, showTips: false, doubleClick: false, showAxisRangeEntryBoxes: false };

/**
 * Escapes a user's text for plotly, which would read tags in a name, and %{...} in what it shows on hovering.
 * @param {string} text
 */
export function escapeForPlotly(text) {
  return text.replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/**
 * Returns a layout that is as wide as `box`, or as the paper. A chart then adds its axes' ranges and titles.
 * @param {HTMLElement} box
 * @param {Theme} theme
 * @param {number} heightPixels
 * @returns {PlotlyObject}
 */
export function baseLayout(box, theme, heightPixels) {
  const axis = { gridcolor: theme.grid, linecolor: theme.grid, zerolinecolor: theme.outcome, automargin: true };
  return {
    width: medium.isPaper ? PRINT_WIDTH_PIXELS : box.clientWidth,
    height: heightPixels,
    margin: { l: 8, r: 12, t: 20, b: 8 },
    font: { family: "system-ui, sans-serif", size: 12, color: theme.text },
    paper_bgcolor: theme.background,
    plot_bgcolor: theme.background,
    hoverlabel: { bgcolor: theme.background, bordercolor: theme.outcome, font: { color: theme.text }, namelength: -1 },
    showlegend: false,
    xaxis: { ...axis },
    yaxis: { ...axis, fixedrange: true },
  };
}

/**
 * Draws a figure in the current theme, or updates the one that `area` already has.
 * @param {HTMLElement} area
 * @param {FigureBuilder} buildFigure
 */
export function plot(area, buildFigure) {
  const { data, layout } = buildFigure(currentTheme());
  return Plotly.react(area, data, layout, PLOT_CONFIG);
}

// Chooses the report page's colours: the light or the dark theme, and each model's colour in it.
// report.css has the same themes for everything but the charts.

import { addElement } from "./elements.js";
import { findOption, labelOf, study } from "./study.js";

/** @import { Theme } from "./types.js" */

/** On a dark page, a model's colour is mixed with this share of white, so that it stands out. */
const WHITE_SHARE_ON_DARK = 0.3;

/** @type {Theme} */
export const LIGHT_THEME = {
  isDark: false,
  text: "#1b1f24",
  background: "#ffffff",
  grid: "#e6e8eb",
  outcome: "#b4bac2",
  shading: "rgba(30,90,200,0.06)",
};

/** @type {Theme} */
const DARK_THEME = {
  isDark: true,
  text: "#e6e8eb",
  background: "#15181c",
  grid: "#2c3138",
  outcome: "#626a75",
  shading: "rgba(120,170,255,0.09)",
};

/** main.js sets this flag while the page is being printed. Charts and tables are then drawn for paper. */
export const medium = { isPaper: false };

export function currentTheme() {
  const prefersDark = matchMedia("screen and (prefers-color-scheme: dark)").matches;
  return prefersDark && !medium.isPaper ? DARK_THEME : LIGHT_THEME;
}

/**
 * Returns a model's CSS colour. The benchmark has the colour of the text, and a name that is no model is grey.
 * @param {string} model
 * @param {Theme} theme
 */
export function modelColour(model, theme) {
  const hexColour = findOption("model", model)?.colour;
  if (!hexColour) return theme.outcome;
  if (model === study.benchmark) return theme.text;
  const channels = [...hexColour.matchAll(/\w\w/g)].map(([digits]) => parseInt(digits, 16));
  const whiteShare = theme.isDark ? WHITE_SHARE_ON_DARK : 0;
  return `rgb(${channels.map((channel) => Math.round(channel + whiteShare * (255 - channel)))})`;
}

/**
 * Appends a model's label after a dot in its colour. The dot has both themes' colours, and the CSS picks one.
 * @param {Element} parent
 * @param {string} model
 */
export function addModelLabel(parent, model) {
  const dot = addElement(parent, "span", "", "dot");
  dot.style.setProperty("--light", modelColour(model, LIGHT_THEME));
  dot.style.setProperty("--dark", modelColour(model, DARK_THEME));
  parent.append(labelOf("model", model));
}

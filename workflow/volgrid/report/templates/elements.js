// Small pieces of the page. Text enters only as text, never as markup.

const all = (selector, parent = document) => [...parent.querySelectorAll(selector)];
let printing = false;

function add(parent, tag, text = "", className = "") {
  const element = Object.assign(document.createElement(tag), { textContent: text });
  if (className) element.className = className;
  return parent.appendChild(element);
}

function addButton(parent, text, action) {
  return Object.assign(add(parent, "button", text), { type: "button", onclick: action });
}

const isDark = () => !printing && matchMedia("screen and (prefers-color-scheme: dark)").matches;

function theme(dark) {
  return dark
    ? { dark, text: "#e6e8eb", paper: "#15181c", grid: "#2c3138", outcome: "#626a75", band: "rgba(120,170,255,0.09)" }
    : { dark, text: "#1b1f24", paper: "#ffffff", grid: "#e6e8eb", outcome: "#b4bac2", band: "rgba(30,90,200,0.06)" };
}

/** A model's colour, which is lighter on a dark page. What is no model is grey. */
function colourOf(model, look) {
  const colour = entry("model", model)?.colour;
  if (!colour) return look.outcome;
  if (model === study.benchmark) return look.text;
  const parts = colour.match(/\w\w/g).map((hex) => parseInt(hex, 16));
  return `rgb(${parts.map((part) => Math.round(look.dark ? part + 0.3 * (255 - part) : part))})`;
}

function addModel(parent, model) {
  const dot = add(parent, "span", "", "dot");
  dot.style.setProperty("--light", colourOf(model, theme(false)));
  dot.style.setProperty("--dark", colourOf(model, theme(true)));
  parent.append(label("model", model));
}

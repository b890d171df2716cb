// Finds and creates the report page's elements.
// Text enters the page only as text, never as markup, since names and labels come from users' files.

/**
 * Returns the elements that match a CSS selector, as an array.
 * @param {string} selector
 * @param {ParentNode} parent
 */
export function findAll(selector, parent = document) {
  return /** @type {HTMLElement[]} */ ([...parent.querySelectorAll(selector)]);
}

/**
 * Returns the first element that matches a CSS selector. The caller must know that there is one.
 * @param {string} selector
 * @param {ParentNode} parent
 */
export function findOne(selector, parent = document) {
  return /** @type {HTMLElement} */ (parent.querySelector(selector));
}

/**
 * Appends a new element to `parent`, and returns it.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Element} parent
 * @param {Tag} tag
 */
export function addElement(parent, tag, text = "", className = "") {
  const element = document.createElement(tag);
  element.textContent = text;
  if (className) element.className = className;
  return parent.appendChild(element);
}

/**
 * @param {Element} parent
 * @param {string} text
 * @param {() => void} onClick
 */
export function addButton(parent, text, onClick) {
  const button = addElement(parent, "button", text);
  button.type = "button";
  button.onclick = onClick;
  return button;
}

/**
 * Appends the row in which a panel has its buttons.
 * @param {Element} parent
 */
export function addToolbar(parent) {
  return addElement(parent, "div", "", "tools");
}

/**
 * Appends a paragraph in small grey type.
 * @param {Element} parent
 * @param {string} text
 */
export function addNote(parent, text) {
  addElement(parent, "p", text, "note");
}

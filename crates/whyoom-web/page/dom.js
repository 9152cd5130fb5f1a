// Builds elements. Strings only ever become text nodes, so input cannot become markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} classes @param {Child[]} children
 */
export function element(tag, classes = "", ...children) {
  const made = document.createElement(tag);
  if (classes) made.className = classes;
  fill(made, children);
  return made;
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, children) {
  parent.replaceChildren(...children.flatMap((child) => child || []));
}

/**
 * @template {Element} Kind
 * @param {string} selector @param {new () => Kind} kind @param {ParentNode} within
 */
export function find(selector, kind, within = document) {
  const found = within.querySelector(selector);
  if (!(found instanceof kind)) throw new Error(`the page has no ${selector}`);
  return found;
}

/** @param {string} label @param {() => void} action */
export function button(label, action) {
  const made = element("button", "", label);
  made.addEventListener("click", action);
  return made;
}

/** Says it to a screen reader. @param {string} text */
export function announce(text) {
  find("#status", HTMLElement).textContent = text;
}

/** On a narrow screen the start of the answer is often out of sight. @param {HTMLElement} answer */
export function bringIntoView(answer) {
  const { top } = answer.getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) answer.scrollIntoView();
}

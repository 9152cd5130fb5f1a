// The line above an answer that names all it rests on, so that no choice rules it unseen.

import { button, element, fill } from "./dom.js";

/** @typedef {{ text: string, remove?: () => void }} Ground */

/** @param {HTMLElement} place @param {Ground[]} grounds */
export function drawBasis(place, grounds) {
  const items = grounds.map(({ text, remove }) => {
    if (!remove) return element("li", "", text);
    const cross = button("×", () => {
      place.focus();
      remove();
    });
    cross.ariaLabel = cross.title = `Remove ${text}`;
    return element("li", "", text, cross);
  });
  place.tabIndex = -1;
  fill(place, items.length > 0 ? [element("span", "", "Based on"), element("ul", "", ...items)] : []);
}

// The context slider, on a scale of doublings.

import { find } from "../dom.js";
import { grouped } from "../parts.js";

/** @import { Slider } from "../types.js" */

const LEAST = 512;
const STOPS_IN_A_DOUBLING = 4;

/** Round lengths up to the model's limit, and the command's own. @param {Slider} slider */
function stops({ own, most }) {
  const all = new Set([own, most]);
  for (let tokens = LEAST; tokens < most; tokens += 2 ** Math.floor(Math.log2(tokens)) / STOPS_IN_A_DOUBLING) {
    all.add(tokens);
  }
  return [...all].sort((one, other) => one - other);
}

export class ContextSlider {
  #range = find("#context", HTMLInputElement);
  #reset = find("#own-context", HTMLButtonElement);
  /** @type {number[]} */
  #stops = [];
  /** What was chosen in place of the command's own. @type {number | undefined} */
  tokens;

  /** @param {() => void} moved */
  constructor(moved) {
    this.#range.addEventListener("input", () => {
      this.tokens = this.#stops[this.#range.valueAsNumber];
      moved();
    });
    this.#reset.addEventListener("click", () => {
      this.tokens = undefined;
      this.#range.focus();
      moved();
    });
  }

  /** @param {Slider | null} slider */
  show(slider) {
    find("#slider", HTMLElement).hidden = !slider;
    if (!slider) return;
    const tokens = this.tokens ?? slider.own;
    this.#stops = stops({ ...slider, most: Math.max(slider.most, tokens) });
    this.#range.max = String(this.#stops.length - 1);
    this.#range.valueAsNumber = this.#stops.findIndex((stop) => stop >= tokens);
    find("#tokens", HTMLOutputElement).value = this.#range.ariaValueText = `${grouped(tokens)} tokens`;
    const total = grouped(tokens * slider.slots);
    const shared = `The command's context is shared by ${slider.slots} requests, so it is ${total} in all.`;
    find("#slots", HTMLElement).textContent = slider.slots > 1 ? shared : "";
    this.#reset.disabled = this.tokens === undefined;
  }
}

// Keeps the questions that were replaced or cleared, so that one can go back to them.

import { button, element, fill } from "./dom.js";

/**
 * @template State
 * @typedef {object} Subject
 * @property {() => State} read
 * @property {(state: State) => void} write
 * @property {(state: State) => boolean} isOwn False of an empty question or an example, which nobody would miss.
 */

/** @template State */
export class History {
  #place;
  #subject;
  /** @type {State[]} */
  #past = [];
  /** @type {State[]} */
  #future = [];
  /** Nothing was edited since the last replacement, which the browser's own undo knows nothing of. */
  #wasJustReplaced = false;

  /** @param {HTMLElement} place @param {Subject<State>} subject */
  constructor(place, subject) {
    this.#place = place;
    this.#subject = subject;
    addEventListener("keydown", (event) => {
      const isUndo = (event.ctrlKey || event.metaKey) && event.key === "z" && !event.shiftKey;
      if (!isUndo || !this.#wasJustReplaced || !place.checkVisibility()) return;
      event.preventDefault();
      this.#move(this.#past, this.#future);
    });
  }

  /** @param {State} state @param {string} notice Shown if something was put away. @param {HTMLElement} [offer] */
  replace(state, notice, offer) {
    const old = this.#subject.read();
    const isKept = this.#subject.isOwn(old);
    if (isKept) this.#past.push(old);
    this.#subject.write(state);
    if (isKept) this.tell(notice, offer);
    this.#wasJustReplaced = isKept;
  }

  /** Shows the buttons, after a notice that may be empty. @param {string} notice @param {HTMLElement} [offer] */
  tell(notice, offer) {
    this.#wasJustReplaced = false;
    const alert = notice && Object.assign(element("p", "", notice), { role: "alert" });
    fill(this.#place, [
      alert || (this.#past.length > 0 && element("p", "", "You can go back to your earlier input.")),
      this.#past.length > 0 && button("Undo", () => this.#move(this.#past, this.#future)),
      this.#future.length > 0 && button("Redo", () => this.#move(this.#future, this.#past)),
      offer,
    ]);
  }

  /** @param {State[]} from @param {State[]} to */
  #move(from, to) {
    const [old, state] = [this.#subject.read(), from.pop()];
    if (state === undefined) return;
    if (this.#subject.isOwn(old)) to.push(old);
    this.#subject.write(state);
    this.tell("");
    this.#place.querySelector("button")?.focus({ preventScroll: true });
  }
}

// The pasted text and the attached files, with their evidence marked.

import { button, element, fill, find } from "../dom.js";
import { CHOSEN, markedLine } from "./marks.js";

/** @import { Evidence, Line, Place } from "../types.js" */
/** @typedef {{ text: string, files: File[] }} Content */

const PASTED = "pasted text";
/** A text box is slow to lay out more characters than this, so a longer paste is attached like a file. */
const LONGEST_EDITED = 100_000;

export class Input {
  #box = find("#log", HTMLTextAreaElement);
  /** Lies under the box, wraps as it does, and carries the numbers and marks that a box cannot. */
  #underlay = find("#log-lines", HTMLElement);
  #listings = find("#attached", HTMLElement);
  /** @type {File[]} */
  #attached = [];
  #changed;

  /**
   * @param {(isWhole: boolean) => void} changed Told whether a whole log came, rather than a keystroke.
   * @param {(text: string) => void} pastedOver Given a paste that takes the place of all that is there.
   */
  constructor(changed, pastedOver) {
    this.#changed = changed;
    this.#box.addEventListener("input", (event) => {
      this.#drawText([]);
      changed(event instanceof InputEvent && event.inputType === "insertFromPaste");
    });
    this.#box.addEventListener("paste", (event) => {
      const text = event.clipboardData?.getData("text/plain") ?? "";
      const { value, selectionStart, selectionEnd } = this.#box;
      const keepsNoText = !(value.slice(0, selectionStart) + value.slice(selectionEnd)).trim();
      if (text && keepsNoText && this.files().length > 0) {
        event.preventDefault();
        pastedOver(text);
      } else if (text.length > LONGEST_EDITED) {
        event.preventDefault();
        this.add({ text, files: [] });
      }
    });
  }

  files() {
    return [...(this.#box.value.trim() ? [new File([this.#box.value], PASTED)] : []), ...this.#attached];
  }

  /** @returns {Content} */
  content() {
    return { text: this.#box.value, files: [...this.#attached] };
  }

  /** In place of everything. @param {Content} content */
  replace(content) {
    this.#attached = [];
    this.#box.value = "";
    this.add(content);
  }

  /** @param {Content} content */
  add({ text, files }) {
    if (text.length > LONGEST_EDITED) this.#attach(new File([text], "long paste"));
    else if (text) this.#box.value += (this.#box.value && "\n") + text;
    for (const file of files) this.#attach(file);
    this.#update();
  }

  /** Evidence is known by its file's name, so no two share one. @param {File} file */
  #attach(file) {
    const taken = [PASTED, CHOSEN, ...this.#attached.map(({ name }) => name)];
    let name = file.name;
    for (let copy = 2; taken.includes(name); copy++) name = `${file.name} (${copy})`;
    this.#attached.push(name === file.name ? file : new File([file], name));
  }

  /** @param {Evidence[]} quotes @param {Line[]} lines */
  mark(quotes, lines) {
    this.#drawText(quotes.filter(({ file }) => file === PASTED));
    const own = this.#attached.map(({ name }) => name);
    // A recording's parts have names of their own.
    const names = new Set([...own, ...lines.map(({ file }) => file).filter((file) => file !== PASTED)]);
    const listings = [...names].map((name) => this.#listing(name, quotes, lines));
    fill(this.#listings, listings);
  }

  /** Scrolls a line into its pane's view. @param {Place} place */
  lineOf({ file, line }) {
    const listings = [...this.#listings.querySelectorAll("figure")];
    const pane = file === PASTED ? this.#underlay : listings.find((listing) => listing.dataset.file === file);
    const found = pane?.querySelector(`[data-line="${line}"]`);
    const scroller = found?.closest(".editor, .listing");
    if (!found || !scroller) return undefined;
    const offset = (found.querySelector("mark") ?? found).getBoundingClientRect().top;
    scroller.scrollTop += offset - scroller.getBoundingClientRect().top - scroller.clientHeight / 2;
    return found;
  }

  #update() {
    this.mark([], []);
    this.#changed(true);
  }

  /** @param {Evidence[]} quotes */
  #drawText(quotes) {
    const lines = document.createDocumentFragment();
    const text = this.#box.value;
    if (text) text.split("\n").forEach((line, index) => lines.append(markedLine(index + 1, line, quotes)));
    this.#underlay.replaceChildren(lines);
  }

  /** @param {string} name @param {Evidence[]} quotes @param {Line[]} lines */
  #listing(name, quotes, lines) {
    const remove = button("Remove", () => {
      this.#attached = this.#attached.filter((file) => file.name !== name);
      this.#update();
      find("#add-files", HTMLElement).focus();
    });
    remove.ariaLabel = `Remove ${name}`;
    const ownQuotes = quotes.filter(({ file }) => file === name);
    const ownLines = lines.filter(({ file }) => file === name);
    const rows = ownLines.map(({ number, text }, index) => {
      const row = markedLine(number, text, ownQuotes);
      // Blank lines are left out too, and one of those is no gap.
      row.classList.toggle("after-gap", number > (ownLines[index - 1]?.number ?? number) + 2);
      return row;
    });
    const isAttached = this.#attached.some((file) => file.name === name);
    const caption = element("figcaption", "bar", element("span", "", name), isAttached && remove);
    const pane = Object.assign(element("div", "listing lines", ...rows), { tabIndex: 0, translate: false });
    const listing = element("figure", "", caption, rows.length > 0 && pane);
    listing.dataset.file = name;
    return listing;
  }
}

// Light or dark: the reader's last choice, or else the page's own, or else its surroundings'.

import { Palette } from "#viewer/canvas/palette.js";
import { surroundings } from "#viewer/surroundings.js";

/** @import { Look } from "#viewer/data/schema.js" */

export class Theme {
  #look;
  #changed;
  /** A saved copy of the page keeps the theme in which it was saved. */
  #given;
  /** A choice made on a page that follows the system must not undo another page's `--theme`. */
  #key;
  /** @type {string | null} */ #chosen = null;

  /**
   * @param {Look} look
   * @param {() => void} changed
   */
  constructor(look, changed) {
    this.#look = look;
    this.#changed = changed;
    this.#given = document.documentElement.dataset.theme ?? look.theme;
    this.#key = `opscope.theme.${this.#given}`;
    withStorage((storage) => {
      this.#chosen = storage.getItem(this.#key);
    });
    this.palette = this.#apply();
    surroundings.addEventListener("change", () => this.#update());
  }

  toggle() {
    const wanted = this.palette.dark ? "light" : "dark";
    this.#chosen = wanted === this.#default() ? null : wanted;
    withStorage((storage) =>
      this.#chosen ? storage.setItem(this.#key, wanted) : storage.removeItem(this.#key),
    );
    this.#update();
  }

  #default() {
    return this.#given !== "system" ? this.#given : surroundings.areDark() ? "dark" : "light";
  }

  #apply() {
    const palette = new Palette(this.#look, (this.#chosen ?? this.#default()) === "dark");
    palette.applyToPage();
    return palette;
  }

  #update() {
    this.palette = this.#apply();
    this.#changed();
  }
}

/** @param {(storage: Storage) => void} use */
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    // A sandboxed frame has no storage, and then the choice lasts until the page closes.
  }
}

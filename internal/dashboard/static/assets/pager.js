// Keeps one page of a long list fresh.

import { list } from "./api.js";
import { h } from "./dom.js";
import { refresh } from "./state.js";

const PAGE_SIZE = 10;

export class Pager {
  items = [];
  filters = {};
  #path;
  #next;
  #cursors = []; // of the pages turned so far
  #order;

  /** `order` sorts each page of a list that comes in no order. */
  constructor(path, order = () => 0) {
    this.#path = path;
    this.#order = order;
  }

  async load() {
    const page = await list(this.#path, { ...this.filters, limit: PAGE_SIZE, cursor: this.#cursors.at(-1) });
    this.items = page.items.sort(this.#order);
    this.#next = page.next;
  }

  filter(filters) {
    Object.assign(this.filters, filters);
    this.#cursors = [];
    refresh();
  }

  get paged() {
    return Boolean(this.#next) || this.#cursors.length > 0;
  }

  controls() {
    const turn = (text, enabled, change) => h("button", {
      type: "button",
      disabled: !enabled,
      onclick: () => {
        change();
        refresh();
      },
    }, text);
    return this.paged && h("footer", {},
      turn("Previous", this.#cursors.length > 0, () => this.#cursors.pop()),
      turn("Next", this.#next, () => this.#cursors.at(-1) !== this.#next && this.#cursors.push(this.#next)));
  }
}

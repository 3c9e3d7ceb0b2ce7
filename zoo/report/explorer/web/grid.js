// One page of cards at a time, so that the cost does not grow with the run. It is one stop for the Tab key.

import { byId } from "./dom.js";
import { counted } from "./words.js";

const PER_PAGE = 60;

export class Grid {
  #cards = byId("grid");
  #items = [];
  #cardOf;
  #page = 0;

  /** `open` is given the place of the item that was chosen. */
  constructor(open) {
    const placeOf = ({ target }) => [...this.#cards.children].indexOf(target.closest(".card"));
    this.#cards.addEventListener("click", (event) => {
      if (event.target.closest("button")) open(this.#page * PER_PAGE + placeOf(event));
    });
    this.#cards.addEventListener("keydown", (event) =>
      this.#move(event, this.#page * PER_PAGE + placeOf(event)),
    );
    byId("previous-page").addEventListener("click", () => this.#turnTo(this.#page - 1));
    byId("next-page").addEventListener("click", () => this.#turnTo(this.#page + 1));
  }

  show(items, cardOf) {
    [this.#items, this.#cardOf] = [items, cardOf];
    this.#turnTo(0);
  }

  redraw() {
    this.#turnTo(this.#page);
  }

  focus(place) {
    const page = Math.floor(place / PER_PAGE);
    if (page !== this.#page) this.#turnTo(page);
    [...this.#cards.children].forEach((card, at) => (card.tabIndex = at === place % PER_PAGE ? 0 : -1));
    this.#cards.children[place % PER_PAGE].focus();
  }

  #turnTo(page) {
    const pages = Math.max(1, Math.ceil(this.#items.length / PER_PAGE));
    this.#page = page;
    const cards = this.#items.slice(page * PER_PAGE, (page + 1) * PER_PAGE).map((item) => this.#cardOf(item));
    cards.forEach((card, at) => (card.tabIndex = at ? -1 : 0));
    this.#cards.replaceChildren(...cards);
    this.#cards.scrollTop = 0;
    byId("page").textContent = `page ${counted(page + 1)} of ${counted(pages)}`;
    byId("previous-page").disabled = page === 0;
    byId("next-page").disabled = page === pages - 1;
  }

  #move(event, place) {
    const cards = [...this.#cards.children];
    const across = cards.filter((card) => card.offsetTop === cards[0].offsetTop).length;
    const step = {
      ArrowLeft: -1,
      ArrowRight: 1,
      ArrowUp: -across,
      ArrowDown: across,
      PageUp: -PER_PAGE,
      PageDown: PER_PAGE,
      Home: -Infinity,
      End: Infinity,
    }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.focus(Math.max(0, Math.min(this.#items.length - 1, place + step)));
  }
}

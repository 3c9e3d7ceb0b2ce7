// The dialog that steps through the listed cases.

import { byId } from "./dom.js";
import { caseBody } from "./case_body.js";
import { counted } from "./words.js";
import { run } from "./run.js";

export class CaseDialog {
  #dialog = byId("case");
  #layers;
  #count;
  #caseAt;
  #place;
  #sample;

  /** `layers` gives what to draw; their form moves in here meanwhile. `closed` is given the last place. */
  constructor(layers, closed) {
    this.#layers = layers;
    const home = byId("layers").parentElement;
    byId("previous-case").addEventListener("click", () => this.#step(-1));
    byId("next-case").addEventListener("click", () => this.#step(1));
    byId("close-case").addEventListener("click", () => this.#dialog.close());
    this.#dialog.addEventListener("keydown", (event) => {
      if (!event.altKey && !event.metaKey) this.#step({ ArrowLeft: -1, ArrowRight: 1 }[event.key]);
    });
    this.#dialog.addEventListener("close", () => {
      if (this.#dialog.open) return; // The event comes late, and another case was opened before it.
      home.append(byId("layers"));
      closed(this.#place);
    });
  }

  /** `caseAt` gives {kase, verdicts} for each of the `count` places. */
  open(place, count, caseAt) {
    [this.#place, this.#count, this.#caseAt, this.#sample] = [place, count, caseAt, null];
    byId("case-id").after(byId("layers"));
    this.#dialog.showModal();
    this.redraw();
  }

  redraw() {
    if (!this.#dialog.open) return;
    const { kase, verdicts } = this.#caseAt(this.#place);
    const sample = this.#sample ?? run.members[kase][0];
    const choose = (another) => {
      this.#sample = another;
      this.redraw();
      this.#dialog.querySelector(".member[aria-pressed=true]").focus();
    };
    byId("case-id").textContent = run.ids[sample];
    byId("case-place").textContent = `${counted(this.#place + 1)} of ${counted(this.#count)}`;
    byId("case-body").replaceChildren(...caseBody(kase, sample, verdicts, this.#layers(), choose));
    if (!this.#dialog.contains(document.activeElement)) byId("close-case").focus();
  }

  #step(by) {
    const place = this.#place + by;
    if (!(place >= 0 && place < this.#count)) return;
    [this.#place, this.#sample] = [place, null];
    this.redraw();
  }
}

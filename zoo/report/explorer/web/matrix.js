// The confusion matrix, whose cells filter the cases, and the rates that follow from it.

import { answerNames, sum } from "./verdicts.js";
import { byId, definitions, element } from "./dom.js";
import { counted, percent } from "./words.js";

const MOST_NAMED_COLUMNS = 4;

export class Matrix {
  #buttons;

  /** `choose` is given a cell as {truth, answer}. The buttons are made once, so that they keep the focus. */
  constructor(choose) {
    this.#buttons = answerNames.map((_, truth) =>
      answerNames.map((_, answer) =>
        element(`button.${truth === answer ? "right" : "wrong"}`, {
          type: "button",
          onclick: () => choose({ truth, answer }),
        }),
      ),
    );
    const numbered = answerNames.length > MOST_NAMED_COLUMNS;
    const heading = (scope, title, text) => element("th", { scope, title }, text);
    const tops = answerNames.map((name, at) => heading("col", name, numbered ? at + 1 : name));
    const lines = answerNames.map((name, at) => {
      const cells = this.#buttons[at].map((button) => element("td", {}, button));
      return element("tr", {}, heading("row", name, numbered ? `${at + 1} ${name}` : name), cells);
    });
    byId("matrix").replaceChildren(
      element("caption", {}, "Truth down, prediction across. Choose a cell to see its cases."),
      element("tr", {}, element("td", {}), tops),
      ...lines,
    );
  }

  show(counts, rates, chosen) {
    this.#buttons.forEach((line, truth) =>
      line.forEach((button, answer) => {
        const count = counts[truth][answer];
        button.textContent = counted(count);
        button.ariaLabel = `${count} ${answerNames[truth]} called ${answerNames[answer]}`;
        button.ariaPressed = chosen?.truth === truth && chosen?.answer === answer;
        button.style.setProperty("--share", Math.sqrt(count / sum(counts[truth]) || 0));
      }),
    );
    byId("rates").replaceChildren(
      ...definitions(Object.entries(rates).map(([name, rate]) => [name, percent(rate)])),
    );
  }
}

// The threshold's slider and the ROC curve that it moves along.

import { UNKNOWN, width } from "./run.js";
import { byId, numberIn } from "./dom.js";
import { positiveAnswer } from "./verdicts.js";
import { shortScore } from "./words.js";

/** Scores crowd at the ends, so the slider stops at their quantiles, and lastly above them all. */
function stopsAmong(sorted, count) {
  const top = sorted.at(-1) ?? 0;
  const quantile = (_, stop) => sorted[Math.floor((stop * sorted.length) / count)] ?? 0;
  return [...Array.from({ length: count }, quantile), top + Math.max(1e-3, Math.abs(top) * 1e-3)];
}

/** For each of the ascending `stops`, the share of the `sorted` scores that reach it. */
function sharesFrom(sorted, stops) {
  let below = 0;
  return stops.map((stop) => {
    while (sorted[below] < stop) below++;
    return 1 - below / sorted.length;
  });
}

export class ThresholdPanel {
  #slider = byId("slider");
  #box = byId("threshold");
  #stops = [];

  /** `move` is given the threshold, or null for the board's own decisions. */
  constructor(move) {
    this.#slider.addEventListener("input", () => move(this.#stops[this.#slider.value]));
    this.#box.addEventListener("input", () => move(numberIn(this.#box)));
    byId("reset-threshold").addEventListener("click", () => move(null));
  }

  show({ trial, focus, threshold, truth, answers }, cases, rates) {
    const known = cases.filter((kase) => truth[kase] !== UNKNOWN);
    const sortedScores = (some) =>
      new Float32Array(some.map((kase) => trial.scores[kase * width + focus])).sort();
    const all = sortedScores(known);
    const positive = positiveAnswer(focus);
    this.#stops = stopsAmong(all, Number(this.#slider.max));
    const [found, falseAlarms] = [true, false].map((has) =>
      sharesFrom(sortedScores(known.filter((kase) => (truth[kase] === positive) === has)), this.#stops),
    );
    this.#draw(found, falseAlarms, rates);

    if (threshold !== this.#stops[this.#slider.value]) {
      const spared = known.filter((kase) => answers[kase] !== positive).length;
      this.#slider.value = (this.#slider.max * spared) / known.length;
    }
    if (document.activeElement !== this.#box)
      this.#box.value = threshold === null ? "" : shortScore(threshold);
    this.#box.placeholder = "the board's";
    this.#slider.ariaValueText = threshold === null ? "the board's" : shortScore(threshold);
    byId("reset-threshold").disabled = threshold === null;
  }

  #draw(found, falseAlarms, { sensitivity, specificity }) {
    const isDefined = !Number.isNaN(sensitivity + specificity);
    byId("roc").classList.toggle("empty", !isDefined);
    if (!isDefined) return;
    byId("roc-curve").setAttribute(
      "points",
      found.map((share, at) => [100 * falseAlarms[at], 100 * (1 - share)]),
    );
    byId("roc-point").setAttribute("cx", 100 * (1 - specificity));
    byId("roc-point").setAttribute("cy", 100 * (1 - sensitivity));
  }
}

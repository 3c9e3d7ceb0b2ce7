// Numbers and labels as text.

import { run } from "./run.js";

const thousands = new Intl.NumberFormat("en");

export const counted = (count) => thousands.format(count);
export const plural = (count, one, many = `${one}s`) => `${counted(count)} ${count === 1 ? one : many}`;
export const shortScore = (score) => String(Number(score.toPrecision(4)));

export function percent(share) {
  const exact = 100 * share;
  // The board is written by Python, which rounds an exact half to the even digit.
  return Number.isNaN(share) ? "n/a" : `${(exact % 1 === 0.25 ? exact - 0.01 : exact).toFixed(1)}%`;
}

export function confidenceText({ confidence, trial }, kase) {
  if (!confidence) return "";
  return trial.probabilities ? percent(confidence[kase]) : `rank ${Math.round(100 * confidence[kase])}%`;
}

export const sampleNoun = run.scans ? "scan" : "image";
export const caseNoun = { sample: sampleNoun, patient: "patient" }[run.scoreBy] ?? "case";

export const classNames = (numbers) => numbers.map((number) => run.classes[number]);
export const labelText = (numbers) => classNames(numbers).join(", ") || "no finding";

export function whatIsCounted() {
  const tested = plural(run.caseOfSample.length, `test ${sampleNoun}`);
  const folds = run.folds > 1 ? `, pooled over ${run.folds} folds` : "";
  if (run.scoreBy === "sample") return `${tested}${folds}.`;
  return (
    `Counts are of ${plural(run.cases.length, caseNoun)}, made of ${tested}${folds}. As on the board, ` +
    `${sampleNoun}s of one ${run.scoreBy}${run.multilabel ? "" : " and one class"} are one case, ` +
    "with their mean score and their majority's decision."
  );
}

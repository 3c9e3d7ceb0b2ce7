// Numbers and labels as text.

import { run } from "./run.js";

const thousands = new Intl.NumberFormat("en");

export const counted = (count) => thousands.format(count);
export const plural = (count, one, many = `${one}s`) => `${counted(count)} ${count === 1 ? one : many}`;
export const percent = (share) => (Number.isNaN(share) ? "n/a" : `${(100 * share).toFixed(1)}%`);
export const shortScore = (score) => String(Number(score.toPrecision(4)));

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

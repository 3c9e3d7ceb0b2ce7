// The cards of the grid: a case, or a pair of copies.

import { caseNoun, confidenceText, labelText, plural, sampleNoun } from "./words.js";
import { cellOf, classesWith, run } from "./run.js";
import { element } from "./dom.js";
import { pictureOf } from "./picture.js";

const textLine = (kind, text) => element(`span.line.${kind}`, { title: text }, text);
const idLine = (sample) =>
  element("span.line.id", { title: run.ids[sample] }, element("bdi", {}, run.ids[sample]));

export const outcomeMark = (outcome) => ({ right: "✓ ", wrong: "✗ " })[outcome] ?? "";

export function caseCard(kase, verdicts, layers, remark = "") {
  const [samples, called, outcome] = [run.members[kase], verdicts.called(kase), verdicts.outcome(kase)];
  const confidence = element("span.confidence", {}, confidenceText(verdicts, kase));
  const several = plural(samples.length, sampleNoun);
  return element(
    "button.card",
    { type: "button" },
    pictureOf(samples[0], verdicts.trial, layers),
    samples.length > 1 && element("span.badge", { title: `This ${caseNoun} has ${several}` }, several),
    textLine("truth", labelText(classesWith(run.caseLabels, kase))),
    called &&
      element("span.said", {}, textLine(outcome, outcomeMark(outcome) + labelText(called)), confidence),
    remark && textLine("remark", remark),
    idLine(samples[0]),
  );
}

export function copyCard({ samples, likeness, labelsDiffer }) {
  const side = (sample) =>
    element(
      "div",
      {},
      pictureOf(sample),
      textLine("truth", labelText(classesWith(run.sampleLabels, sample))),
      textLine("remark", cellOf(run.roles, sample) + (run.folds > 1 ? " in fold 1" : "")),
      idLine(sample),
    );
  const alike = likeness ? `likeness ${likeness.toFixed(2)}` : "linked by name";
  const verdict = labelsDiffer ? textLine("wrong", `✗ labels differ, ${alike}`) : textLine("remark", alike);
  return element("div.card.pair", {}, samples.map(side), verdict);
}

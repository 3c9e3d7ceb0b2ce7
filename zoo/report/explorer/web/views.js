// The three lists. Each gives its items, their cards, its words and its lines for the CSV file.

import { CONFIDENT, disputedLabels, judges } from "./disputes.js";
import { Verdicts, answerNames } from "./verdicts.js";
import { caseCard, copyCard } from "./cards.js";
import { caseLines, copyLines } from "./csv.js";
import { caseNoun, counted, labelText, plural } from "./words.js";
import { run } from "./run.js";
import { rivalOf, selectCases } from "./selection.js";

function casesView(among, verdicts, filters) {
  const items = selectCases(among, verdicts, filters);
  const { cell, rival } = filters;
  const theirs = rival && verdicts.answers && rivalOf(verdicts, rival);
  const remark = (kase) => (theirs ? `against ${labelText(theirs.called(kase))}` : "");
  const ofCell = cell ? `: ${answerNames[cell.truth]} called ${answerNames[cell.answer]}` : "";
  const about = run.multilabel && verdicts.answers;
  return {
    items,
    title: `${counted(items.length)} of ${plural(among.length, caseNoun)}${ofCell}`,
    note: about
      ? `Right, wrong, confidence and disagreement are about ${run.classes[verdicts.focus]} alone.`
      : "",
    cardOf: (kase, layers) => caseCard(kase, verdicts, layers, remark(kase)),
    caseOf: (kase) => ({ kase, verdicts }),
    lines: () => caseLines(items, verdicts),
  };
}

function disputedView(among, verdicts) {
  const allowed = new Set(among);
  const items = disputedLabels().filter(({ kase }) => allowed.has(kase));
  const byFocus = { [verdicts.focus]: verdicts };
  const about = (focus) =>
    run.multilabel ? (byFocus[focus] ??= new Verdicts(verdicts.trial, focus)) : verdicts;
  const remark = ({ votes, focus }) =>
    `${votes} of ${judges.length} dispute ${run.multilabel ? run.classes[focus] : "it"}`;
  return {
    items,
    title: plural(items.length, "disputed label"),
    note: judges.length
      ? `Labels that more than half of the run's ${plural(judges.length, "method")} with scores contradict, at ` +
        `${100 * CONFIDENT}% confidence or more, by their first seed. They are worth a second reading, but ` +
        "methods that learn from the same data also share mistakes."
      : "This run has no method with scores, and controls dispute nothing.",
    cardOf: (item, layers) => caseCard(item.kase, about(item.focus), layers, remark(item)),
    caseOf: ({ kase, focus }) => ({ kase, verdicts: about(focus) }),
    lines: () => {
      const [header, ...lines] = caseLines(
        items.map(({ kase }) => kase),
        verdicts,
      );
      const added = ({ votes, focus }) => [votes, ...(run.multilabel ? [run.classes[focus]] : [])];
      const titles = ["disputed_by", ...(run.multilabel ? ["disputed_class"] : [])];
      return [[...header, ...titles], ...lines.map((line, at) => [...line, ...added(items[at])])];
    },
  };
}

function copiesView() {
  const { copies, copiesFound } = run;
  const more = copiesFound > copies.length ? ` All ${counted(copiesFound)} are in audit/copies.csv.` : "";
  return {
    items: copies,
    title:
      copiesFound === null
        ? "Copies are listed with the pictures"
        : `${plural(copies.length, "pair")} of copies`,
    note: `From all of the data, not only the test part. Pairs whose labels differ come first.${more}`,
    cardOf: copyCard,
    lines: () => copyLines(copies),
  };
}

export const views = { cases: casesView, disputed: disputedView, copies: copiesView };

// A selection as a CSV file, in which the user's text stays text when a spreadsheet opens it.

import { Verdicts } from "./verdicts.js";
import { classNames } from "./words.js";
import { element } from "./dom.js";
import { UNKNOWN, cellOf, classesWith, run, trialOf, upTo, width } from "./run.js";

function csvCell(cell) {
  if (typeof cell !== "string") return cell ?? "";
  const guarded = run.formulaStarts.includes(cell[0]) ? `'${cell}` : cell;
  return `"${guarded.replaceAll('"', '""')}"`;
}

export function downloadCsv(name, lines) {
  const text = lines.map((cells) => `${cells.map(csvCell).join(",")}\r\n`);
  const href = URL.createObjectURL(new Blob(text, { type: "text/csv" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const labelCell = (numbers) => numbers && classNames(numbers).join("|");

/** The header, and a line for each case. The scores and the threshold are the chosen row's. */
export function caseLines(cases, verdicts) {
  const { trial, focus } = verdicts;
  const ofRow = (row) =>
    row.seeds.includes(trial) ? verdicts : new Verdicts(trialOf(row, trial.seed), focus);
  const ofMembers = (cell) => (kase) => [...new Set(run.members[kase].map(cell))].join("|");
  const labelled = (value) => (kase) => labelCell(classesWith(run.caseLabels, kase, value));
  const scoreIn = (column) => (kase) => Number(trial.scores[kase * width + column].toPrecision(7));
  const calledBy = (theirs) => (kase) => labelCell(theirs.called(kase));
  const columns = [
    ["id", ofMembers((sample) => run.ids[sample])],
    ["truth", labelled(1)],
    ...(run.multilabel ? [["unknown", labelled(UNKNOWN)]] : []),
    ...upTo(trial?.hasScores ? width : 0).map((column) => [`p:${run.classes[column]}`, scoreIn(column)]),
    ...run.rows.map((row) => [`predicted:${row.name}`, calledBy(ofRow(row))]),
    ...run.columns.map((column) => [column.name, ofMembers((sample) => cellOf(column, sample))]),
  ];
  return [columns.map(([name]) => name), ...cases.map((kase) => columns.map(([, cell]) => cell(kase)))];
}

export function copyLines(pairs) {
  const truthOf = (sample) => labelCell(classesWith(run.sampleLabels, sample));
  const idOf = (sample) => run.ids[sample];
  return [
    ["first", "second", "first_truth", "second_truth", "likeness"],
    ...pairs.map(({ samples, likeness }) => [...samples.map(idOf), ...samples.map(truthOf), likeness]),
  ];
}

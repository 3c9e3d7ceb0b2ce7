// All about one case: its picture, what every row says, its columns, heat maps, slices and swaps.

import { UNKNOWN, cellOf, classesWith, run, trialOf, upTo, width } from "./run.js";
import { Verdicts } from "./verdicts.js";
import { definitions, element } from "./dom.js";
import { framed, pictureOf, squareOf } from "./picture.js";
import { confidenceText, labelText, sampleNoun, shortScore } from "./words.js";
import { outcomeMark } from "./cards.js";

const section = (title, parts, kind = "figures") =>
  parts.length > 0 && element("section", {}, element("h3", {}, title), element(`div.${kind}`, {}, parts));
const figure = (picture, ...caption) => element("figure", {}, picture, element("figcaption", {}, caption));
const tableOf = (titles, lines) =>
  element(
    "table",
    {},
    element(
      "tr",
      {},
      titles.map((title) => element("th", { scope: "col" }, title)),
    ),
    lines,
  );
const tableLine = (kind, title, ...cells) =>
  element(
    `tr.${kind}`,
    {},
    element("th", { scope: "row" }, title),
    cells.map((cell) => element("td", {}, cell)),
  );

function rowsTable(kase, chosen) {
  const lines = run.rows.map((row) => {
    const isChosen = row.seeds.includes(chosen.trial);
    const verdicts = isChosen ? chosen : new Verdicts(trialOf(row, chosen.trial.seed), chosen.focus);
    const [called, outcome] = [verdicts.called(kase), verdicts.outcome(kase)];
    const said = element(
      `span.${outcome}`,
      {},
      called ? outcomeMark(outcome) + labelText(called) : "no decision",
    );
    const confidence = confidenceText(verdicts, kase);
    return tableLine(isChosen ? "chosen" : row.control ? "control" : "", row.name, said, confidence);
  });
  const judged = run.multilabel ? `, judged on ${run.classes[chosen.focus]} alone` : "";
  return tableOf(["Row", `Prediction${judged}`, "Confidence"], lines);
}

function scoresTable(kase, trial) {
  const lines = run.classes.map((name, column) => {
    const at = kase * width + column;
    const truth = { 1: "yes", 0: "no", [UNKNOWN]: "unknown" }[run.caseLabels[at]];
    const score = trial?.hasScores ? shortScore(trial.scores[at]) : "";
    return tableLine(truth === "yes" ? "chosen" : "", name, truth, score);
  });
  return tableOf(["Class", "Truth", "Score"], lines);
}

function heatFigures(sample, seed) {
  const mapped = run.rows.filter((row) => trialOf(row, seed).heat);
  return mapped.map((row) =>
    figure(pictureOf(sample, trialOf(row, seed), { heat: true, regions: true }), row.name),
  );
}

function sliceFigures(sample) {
  const { strips, squares } = run.layers.slices ?? {};
  if (!squares?.has(sample)) return [];
  return upTo(strips.per_strip).map((at) =>
    framed(squareOf(strips, squares.get(sample) * strips.per_strip + at)),
  );
}

function swapFigures(sample, trial) {
  const truthOf = (each) => labelText(classesWith(run.sampleLabels, each));
  return (run.swapsOfSample.get(sample) ?? []).map((number) => {
    const [{ chest, square }, called] = [run.swaps[number], trial.swaps[number]];
    const answer = element(
      "strong",
      {},
      called ? `Called ${labelText(called)}` : "No decision from this row",
    );
    const where = `These lungs (${truthOf(sample)}) in the chest of ${run.ids[chest]} (${truthOf(chest)})`;
    return figure(framed(squareOf(run.layers.swaps?.strips, square, "swap")), answer, where);
  });
}

/** `sample` is the one of the case's samples that is shown; `choose` is given another. */
export function caseBody(kase, sample, verdicts, layers, choose) {
  const { trial } = verdicts;
  const memberButton = (each) => {
    const properties = { type: "button", ariaLabel: run.ids[each], ariaPressed: each === sample };
    return element("button.member", { ...properties, onclick: () => choose(each) }, pictureOf(each));
  };
  const members = run.members[kase].length > 1 ? run.members[kase].map(memberButton) : [];
  const cells = run.columns.map((column) => [column.name, cellOf(column, sample) || "unknown"]);
  const noLungs = run.layers.lungs && !run.layers.lungs.squares.has(sample);
  return [
    element(
      "div",
      {},
      element("div.large", {}, pictureOf(sample, trial, layers)),
      noLungs && element("p.note", {}, "This run did not look for the lungs in this image."),
      section(`The ${sampleNoun}s of this case`, members, "small"),
      section("Slices, from end to end", sliceFigures(sample), "small"),
      section("Columns", cells.length ? [element("dl", {}, definitions(cells))] : [], "columns"),
    ),
    element(
      "div",
      {},
      scoresTable(kase, trial),
      trial && rowsTable(kase, verdicts),
      section("Heat maps", heatFigures(sample, trial?.seed)),
      section("Swap test", swapFigures(sample, trial)),
    ),
  ];
}

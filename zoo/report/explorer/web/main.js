// Joins the parts: any change of a choice draws the page again from the forms.

import { CaseDialog } from "./case_dialog.js";
import { Grid } from "./grid.js";
import { Matrix } from "./matrix.js";
import { ThresholdPanel } from "./threshold.js";
import { Verdicts, positiveAnswer, ratesOf } from "./verdicts.js";
import { byId } from "./dom.js";
import { downloadCsv } from "./csv.js";
import {
  fillForms,
  fillSeeds,
  fillValues,
  offerFiltersFor,
  readFilters,
  readLayers,
  readScope,
  readView,
} from "./forms.js";
import { rowNotes } from "./row_note.js";
import { run } from "./run.js";
import { views } from "./views.js";
import { whatIsCounted } from "./words.js";

/** The choices that no form holds. */
const picked = { cell: null, threshold: null };
let listed;

const grid = new Grid((place) =>
  dialog.open(place, listed.items.length, (at) => listed.caseOf(listed.items[at])),
);
const dialog = new CaseDialog(readLayers, (place) => grid.focus(place));
const thresholdPanel = new ThresholdPanel((threshold) => update({ threshold }));
const matrix = new Matrix((cell) => {
  byId("views").reset();
  update({ cell: cell.truth === picked.cell?.truth && cell.answer === picked.cell?.answer ? null : cell });
});

function showScores(row, verdicts, among) {
  byId("matrix-panel").hidden = !verdicts.answers;
  byId("threshold-panel").hidden = !verdicts.trial?.hasScores;
  byId("row-note").textContent = [...rowNotes(row, verdicts)].join(" ");
  if (!verdicts.answers) return;
  const counts = verdicts.confusion(among);
  const rates = ratesOf(counts, positiveAnswer(verdicts.focus));
  matrix.show(counts, rates, picked.cell);
  if (verdicts.trial.hasScores) thresholdPanel.show(verdicts, among, rates);
}

function update(changes = {}) {
  Object.assign(picked, changes);
  const { row, trial, focus, among } = readScope();
  const verdicts = new Verdicts(trial, focus, picked.threshold);
  showScores(row, verdicts, among);
  offerFiltersFor(trial);
  listed = views[readView()](among, verdicts, { ...readFilters(), cell: verdicts.answers && picked.cell });
  byId("filters").hidden = readView() !== "cases";
  byId("shown").textContent = listed.title;
  byId("view-note").textContent = listed.note;
  grid.show(listed.items, (item) => listed.cardOf(item, readLayers()));
}

byId("scope").addEventListener("input", ({ target: { name } }) => {
  if (name === "row") fillSeeds();
  if (name === "column") fillValues();
  update(name === "row" || name === "focus" ? { threshold: null } : {});
});
byId("views").addEventListener("input", () => update());
byId("filters").addEventListener("input", () => update());
// The fields are cleared only after the event.
byId("filters").addEventListener("reset", () => setTimeout(update, 0, { cell: null }));
byId("layers").addEventListener("input", () => [grid, dialog].forEach((each) => each.redraw()));
byId("export").addEventListener("click", () => downloadCsv(`${readView()}.csv`, listed.lines()));
document.addEventListener("submit", (event) => event.preventDefault());

const noPictures = run.layers.images ? [] : ["No pictures are stored. Repeat the run's command to add them."];
document.title = `${run.name}: explorer`;
byId("name").textContent = run.name;
byId("counted").textContent = [whatIsCounted(), ...run.warnings, ...noPictures].join(" ");
fillForms();
update();

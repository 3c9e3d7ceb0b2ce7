"""The 44 items of CLAIM 2024 in our own words, answered as far as the run's records go."""

from collections.abc import Collection, Iterator

from zoo.report.cells import in_sentence, score_cell
from zoo.report.latex import escape, without_advice
from zoo.report.paper import cohort
from zoo.report.paper.citations import Citations
from zoo.report.paper.methods import Methods
from zoo.report.results import Results

_ITEMS = {
    "Title and abstract": (
        "Does the title or abstract say that this is AI, and of what kind?",
        "Does the abstract cover the design, methods, results and conclusions?",
    ),
    "Introduction": (
        "What is the background, and what would the model be used for?",
        "What did the study set out to show?",
    ),
    "Design": ("Was the data gathered for the study, or before it?", "What kind of study is it?"),
    "Data": (
        "Where is the data from?",
        "Who and what was let in, or kept out?",
        "How were the images prepared?",
        "Was only part of the data used?",
        "How was the data de-identified?",
        "What was done where data was missing?",
        "How were the images acquired?",
    ),
    "Reference standard": (
        "How was the truth established?",
        "Why in that way?",
        "Who made the labels?",
        "How was the test set labelled?",
        "How well do the labellers agree, with each other and with themselves?",
    ),
    "Split": (
        "How was the data split?",
        "What is never in two parts: an image, a patient, a site?",
        "How large was the test set meant to be, and why?",
    ),
    "Model and training": (
        "What is the model?",
        "Which software ran it?",
        "Where did its weights start?",
        "How was it trained?",
        "How was the final model picked?",
        "Were models combined?",
    ),
    "Evaluation": (
        "What was measured?",
        "How were uncertainty and significance judged?",
        "How was robustness probed?",
        "How were the model's outputs explained?",
        "How was it tested on data of its own source?",
        "How was it tested on data from elsewhere?",
        "Is the study a registered trial?",
    ),
    "Results": (
        "How many were included, and how many left out?",
        "Who is in each part of the split?",
        "What are the scores, and how sure are they?",
        "How well does it diagnose, and how sure is that?",
        "Where does it go wrong?",
    ),
    "Discussion": ("What limits the study?", "What follows for practice?"),
    "Other": (
        "Where is the full protocol?",
        "Can others get the code, the models and the data?",
        "Who paid, and what part did they have?",
    ),
}
_OPEN = r"\emph{For the authors.}"


def checklist(results: Results, methods: Methods, cite: Citations, labels: Collection[str]) -> Iterator[str]:
    """`labels` are those of the tables and figures that were written."""
    answers, number = _answers(results, methods, labels), 0
    yield (
        f"The numbers are those of CLAIM 2024{cite.of_our_own('tejani2024claim')}; the questions are "
        "paraphrases. The answers come from the run's records, and say nothing of what was done outside it."
    )
    for group, questions in _ITEMS.items():
        yield from (rf"\subsection*{{{group}}}", r"\begin{description}")
        for question in questions:
            answer = "\n".join(filter(None, answers.get(number := number + 1, ()))) or _OPEN
            yield rf"\item[{number}.] \textbf{{{question}}} {answer}"
        yield r"\end{description}"


def _answers(results: Results, methods: Methods, labels: Collection[str]) -> dict[int, tuple[str, ...]]:
    def see(*wanted: str) -> str:
        kinds = {"tab": "Table", "fig": "Figure"}
        found = [rf"{kinds[label[:3]]}~\ref{{{label}}}" for label in wanted if label in labels]
        return f"See {' and '.join(found)}." if found else ""

    run, to_finish = results.run, r"\emph{The authors should add to this.}"
    unknown = int((run.truth.labels < 0).sum())
    tested = cohort.size_in_words(cohort.Part(run.truth, results.tested), run)
    findings = [escape(without_advice(text)) for text in results.findings]
    return {
        7: (methods.warnings, methods.data),
        8: (methods.left_out, see("fig:flow"), to_finish),
        9: (methods.inputs,),
        10: (methods.warnings, methods.left_out),
        12: (f"Labels that were unknown ({unknown:,}) entered no score.", to_finish) if unknown else (),
        16: (escape(f"The data's credit: {run.credit}"), to_finish) if run.credit else (),
        19: (methods.split,),
        20: (methods.disjoint,),
        21: (f"{tested} were tested.", to_finish),
        22: (methods.models, see("tab:recipes-and-cost"), to_finish),
        23: (methods.software,),
        24: (methods.weights,),
        25: (methods.training,),
        26: (methods.selection,),
        27: (methods.ensemble or "No row shown is an ensemble of the run's other rows.",),
        28: (methods.metrics,),
        29: (methods.statistics,),
        30: (methods.controls, methods.robustness, see("tab:lungs-or-chest")),
        31: (methods.heat_maps, see("tab:localisation")),
        32: (f"On {tested} from {escape(run.truth.name)}.", see("tab:ranking")),
        33: (methods.external or "This run has no external set.",),
        35: (see("fig:flow"),),
        36: (see("tab:cohort"), to_finish),
        37: (_best(results), see("tab:ranking", "tab:gaps")),
        38: (see("fig:roc", "tab:operating-points", "tab:calibration"),),
        39: (see("fig:confusion"), to_finish),
        40: (methods.warnings, *findings, to_finish),
    }


def _best(results: Results) -> str:
    if not results.leader:
        return ""
    metric = results.run.options.rank_by
    score = score_cell(metric, results[results.leader].metrics[metric])
    return escape(
        f"{results.leader} led in {in_sentence(metric)}: {score.text} (95% interval {score.detail})."
    )

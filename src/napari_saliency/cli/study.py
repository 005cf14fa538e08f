"""``napari-saliency study``."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from napari_saliency.cli.progress import progress_bar
from napari_saliency.cli.study_options import add_output

if TYPE_CHECKING:
    import pandas as pd

    from napari_saliency.study.scores import GroupedScores
    from napari_saliency.study.study import Study


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument(
        "file", type=Path, help="a study file, from the Compare widget or evaluate --save-study"
    )
    parser.add_argument(
        "--accept-changes",
        action="store_true",
        help="run though its sources have changed since it was saved",
    )
    add_output(parser)


def run(options: argparse.Namespace) -> int:
    """Run a saved study again."""
    from napari_saliency.study.study import Study

    run_study(Study.open(options.file, accept_changes=options.accept_changes), options)
    return 0


def run_study(study: Study, options: argparse.Namespace) -> None:
    """Run a study, print its tables, and save them as the options of ``add_output`` say."""
    with progress_bar() as progress:
        results = study.run(progress)
    for note in dict.fromkeys([*results.scores.notes, *getattr(results.areas, "notes", ())]):
        print(note)
    _print_scores(results.scores, " Lower KL is better. IG is in bits over center.")
    if results.scanpaths:
        print()
        _print_scores(results.scanpaths, " Likelihood and History gain are in bits.")
    if results.areas:
        print("", results.area_summary.round(3).to_string(), sep="\n")
    if options.out:
        with progress_bar() as progress:
            results.save(options.out, options.figures, progress)
        print(f"Wrote the tables, the figures and the methods to {options.out}.")


def _print_scores(scores: GroupedScores, advice: str) -> None:
    print(_models_across(scores.summary.reset_index(), [*scores.by, "metric"], "model"))
    print(f"{scores.caption[:-1]}, with 95% bootstrap intervals.{advice}")
    if scores.by and len(contrasts := scores.differences.query("between == 'groups'")):
        contrasts = contrasts.assign(difference=contrasts["first"] + " - " + contrasts["second"])
        print("", _models_across(contrasts, ["difference", "metric"], "within"), sep="\n")
        print(*scores.group_comparisons, sep="\n")


def _models_across(rows: pd.DataFrame, down: list[str], model: str) -> str:
    """Lay out means with their intervals so that they fit a terminal."""
    from napari_saliency.study.scores import as_text

    rows = rows.dropna(subset="mean")
    rows = rows.assign(_text=list(map(as_text, rows["mean"], rows["low"], rows["high"])))
    table = rows.pivot_table("_text", down, model, aggfunc="first", fill_value="", sort=False)
    return table.rename_axis(index=[*down[:-1], None], columns=None).to_string()

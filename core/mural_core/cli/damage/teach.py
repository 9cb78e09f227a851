"""`mural teach`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mural_core.api import adaptation
from mural_core.base.i18n import LocalizedText, join_texts, localize
from mural_core.cli.options import PATH_TYPE
from mural_core.cli.output import join_lines, print_result, show_progress
from mural_core.cli.path_arguments import expand_wildcards

if TYPE_CHECKING:
    from mural_core.workflows.adaptation.evaluation import ClassEvaluation
    from mural_core.workflows.adaptation.pipeline import AdaptationResult


@click.command()
@click.argument(
    "catalogs",
    metavar="CATALOG...",
    nargs=-1,
    required=True,
    type=PATH_TYPE,
    callback=expand_wildcards,
)
@click.option("--out", required=True, type=PATH_TYPE, help="The .onnx file to write.")
@click.option(
    "--model", type=PATH_TYPE, help="The base model: an ONNX file, or fast.  [default: YOLO Mural]"
)
def teach(catalogs: tuple[Path, ...], out: Path, model: Path | None) -> None:
    """Adapt the model to the marks and the reviewed findings in catalogs.

    The catalogs are not modified. To make the result a cave's default model, run mural remember.
    """
    with show_progress(out.name) as progress:
        result = adaptation.teach(*catalogs, out=out, model=model, progress=progress)
    report = _format_report(result)
    counts = join_texts(f"{count} {name}" for name, count in result.mark_counts.items())
    heading = localize("{path}: learnt from {counts}.", path=result.path, counts=counts)
    fields = result.to_json() | {"is_better": result.is_better, "report": report.render()}
    print_result(join_lines([heading, report]), path=str(result.path.resolve()), **fields)


def _format_report(result: AdaptationResult) -> LocalizedText:
    blocks = [_format_class(result.class_names[key], item) for key, item in result.classes.items()]
    if result.is_better:
        return join_lines([localize("The taught model is better."), *blocks])
    conclusion = localize("The result is no better. Mark more of the model's errors.")
    return join_lines([conclusion, *blocks])


def _format_class(name: LocalizedText, evaluation: ClassEvaluation) -> LocalizedText:
    verdicts = {
        "better": localize("fewer errors."),
        "unchanged": localize("about as many errors."),
        "worse": localize("more errors of at least one kind. Check that its marks are correct."),
        "overpredicted": localize(
            "it covers more of the wall than the marks support. Mark more of it, and intact paint "
            "that resembles it."
        ),
        "unverified": localize(
            "too few marks confirm the change. Mark more of both this class and intact paint."
        ),
    }
    before, after = evaluation.errors_before, evaluation.errors_after
    missed = _format_rates(before.false_negative_rate, after.false_negative_rate)
    flagged = _format_rates(before.false_positive_rate, after.false_positive_rate)
    area = _format_rates(evaluation.area_percent_before / 100, evaluation.area_percent_after / 100)
    return join_lines(
        [
            localize("{name}: {verdict}", name=name, verdict=verdicts[evaluation.verdict]),
            localize("  held-out marks missed: {rates}", rates=missed),
            localize("  held-out intact paint flagged: {rates}", rates=flagged),
            localize("  estimated fraction of the wall: {rates}", rates=area),
        ]
    )


def _format_rates(before: float | None, after: float | None) -> LocalizedText:
    if before is None:
        return localize("unknown, as none is marked")
    return localize("{before:.1%} before, {after:.1%} after", before=before, after=after)

"""The damage within each motif, and the ranking of motifs by conservation priority."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import shapely

from mural_core.base.i18n import LocalizedText, join_texts, localize
from mural_core.base.table_format import Row
from mural_core.catalog.derived.aggregation import CountedFindings
from mural_core.geometry.operations import clip_geometries
from mural_core.reports.report_data import ReportData, WallData
from mural_core.workflows.motifs.storage import Motif

# The loss, in percent, that is equivalent to a crack across the full width of a motif.
CRACK_EQUIVALENT_PERCENT = 5


@dataclass(frozen=True)
class RankedMotif:
    """A motif and its row of the priority table."""

    motif: Motif
    row: Row


def rank_motifs(report: ReportData) -> list[RankedMotif]:
    """Return the motifs within the surveyed areas, in descending order of priority."""
    ranked = []
    for wall in report.walls:
        for motif, row in _measure_motifs(report, wall):
            lost_percent = 100 * row["lost_px"] / row["box_px"]
            crossing_count = row["crack_px"] / math.sqrt(row["box_px"])
            priority = motif.weight * (lost_percent + CRACK_EQUIVALENT_PERCENT * crossing_count)
            row |= {
                **wall.survey.key,
                "site": report.site,
                "cave": report.cave,
                "uid": motif.uid,
                "class": motif.class_key,
                "motif": motif.name.render(report.language),
                "status": motif.status,
                "confidence": motif.confidence,
                "lost_percent": lost_percent,
                "weight": motif.weight,
                "priority": priority,
            }
            ranked.append(RankedMotif(motif, row))
    ranked.sort(
        key=lambda entry: (-entry.row["priority"], -entry.motif.weight, -entry.row["box_px"])
    )
    for rank, entry in enumerate(ranked, 1):
        entry.row["rank"] = rank
    return ranked


def _select_motifs(report: ReportData, wall: WallData) -> list[Motif]:
    accepted_only = report.finding_filter.status == "accepted"
    return [motif for motif in wall.motifs if motif.status == "accepted" or not accepted_only]


def _partition_findings(findings: CountedFindings, mask: np.ndarray) -> np.ndarray:
    """Return disjoint parts of the findings selected by `mask`, which cover their union."""
    return replace(findings, clipped_outlines=findings.clipped_outlines[mask]).partition_union()


def _measure_motifs(report: ReportData, wall: WallData) -> Iterator[tuple[Motif, Row]]:
    """Yield each motif's box area, lost area and crack length. Overlapping findings count once."""
    findings, georeference = wall.findings, wall.survey.georeference
    if not (motifs := _select_motifs(report, wall)):
        return
    loss_keys = {"falloff"} | {
        key for key, entry in report.classes.items() if entry["model_class"] == "falloff"
    }
    is_loss = np.array([key in loss_keys for key in findings.get_column("class_key")], bool)
    is_crack = ~shapely.is_missing(wall.centrelines_px)
    loss_tree = shapely.STRtree(_partition_findings(findings, is_loss))
    crack_tree = shapely.STRtree(
        shapely.intersection(wall.centrelines_px[is_crack], _partition_findings(findings, is_crack))
    )

    def sum_if_scaled(values: np.ndarray) -> float | None:
        return float(values.sum()) if georeference.is_scaled else None

    boxes = clip_geometries(np.array([motif.box_px for motif in motifs], object), findings.region)
    for motif, box in zip(motifs, boxes, strict=True):
        if not box.area:
            continue
        losses, cracks = (
            clip_geometries(tree.geometries[tree.query(box)], box)
            for tree in (loss_tree, crack_tree)
        )
        measurements = {
            "box_m2": sum_if_scaled(georeference.compute_area_m2(np.array([box]))),
            "lost_m2": sum_if_scaled(georeference.compute_area_m2(losses)),
            "crack_m": sum_if_scaled(georeference.compute_length_m(cracks)),
            "box_px": box.area,
            "lost_px": float(shapely.area(losses).sum()),
            "crack_px": float(shapely.length(cracks).sum()),
        }
        yield motif, measurements


def collect_motif_warnings(report: ReportData, ranked: list[RankedMotif]) -> list[LocalizedText]:
    """Return the warnings about the motifs of `report`, given the result of `rank_motifs`."""
    warnings = []
    if unreviewed_count := sum(entry.motif.status == "proposed" for entry in ranked):
        warnings.append(
            localize(
                "{unreviewed_count} of {count} motifs are a model's proposals, not reviewed.",
                unreviewed_count=unreviewed_count,
                count=len(ranked),
            )
        )
    if outside_count := sum(len(_select_motifs(report, wall)) for wall in report.walls) - len(
        ranked
    ):
        warnings.append(
            localize(
                "{count} motif(s) outside the surveyed area are excluded.", count=outside_count
            )
        )
    return warnings + [
        localize(
            "No motifs are recorded for wall '{wall}' on {date}.",
            wall=wall.survey.wall,
            date=wall.survey.survey,
        )
        for wall in report.walls
        if not wall.motifs
    ]


def describe_priority_formula(ranked: list[RankedMotif]) -> list[LocalizedText]:
    """Return the formula, and the weights of the classes in `ranked`."""
    notes = [
        localize(
            "Priority = weight × (% lost + {percent} × crack length ÷ √box area): a crack right "
            "across a motif counts as {percent}% lost. A motif is the part of its box within the "
            "surveyed area.",
            percent=CRACK_EQUIVALENT_PERCENT,
        )
    ]
    weights = sorted(
        {(entry.motif.weight, entry.motif.name) for entry in ranked},
        key=lambda pair: (-pair[0], pair[1].render("en"), pair[1].render("zh")),
    )
    if weights:
        labels = [
            localize("{name} {weight:g}", name=name, weight=weight) for weight, name in weights
        ]
        notes.append(localize("Weights: {weights}.", weights=join_texts(labels)))
    return notes

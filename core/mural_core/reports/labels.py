"""Column headings and notes that several reports share."""

from mural_core.base.i18n import localize

STATUS_LABELS = {
    "proposed": localize("unreviewed"),
    "accepted": localize("accepted"),
    "rejected": localize("rejected"),
}
MOSAIC_CHANGED_WARNING = localize("The mosaic's file has changed since it was surveyed.")
NOT_TO_SCALE_WARNING = localize("Not to scale.")
UNION_NOTE = localize(
    "Areas are unions within the surveyed area: ground under several findings counts once."
)
# By column name, or by field name in a sheet's title block.
HEADINGS = {
    "site": localize("Site"),
    "cave": localize("Cave"),
    "wall": localize("Wall"),
    "survey": localize("Survey"),
    "earlier": localize("Earlier survey"),
    "class": localize("Class"),
    "name": localize("Name"),
    "size": localize("Size"),
    "change": localize("Change"),
    "change_name": localize("Kind of change"),
    "count": localize("Count"),
    "unreviewed": localize("Unreviewed"),
    "area_m2": localize("Area (m²)"),
    "accepted_m2": localize("Accepted (m²)"),
    "counted_m2": localize("Share of total (m²)"),
    "surveyed_m2": localize("Surveyed (m²)"),
    "length_m": localize("Length (m)"),
    "width_mm": localize("Width (mm)"),
    "area_px": localize("Area (px)"),
    "counted_px": localize("Share of total (px)"),
    "length_px": localize("Length (px)"),
    "percent": localize("% of surveyed"),
    "percent_compared": localize("% of compared"),
    "rank": localize("Rank"),
    "motif": localize("Motif"),
    "box_m2": localize("Box (m²)"),
    "box_px": localize("Box (px)"),
    "lost_m2": localize("Lost (m²)"),
    "lost_px": localize("Lost (px)"),
    "lost_percent": localize("% lost"),
    "crack_m": localize("Cracks (m)"),
    "crack_px": localize("Cracks (px)"),
    "weight": localize("Weight"),
    "priority": localize("Priority"),
    "note": localize("Note"),
    "uid": localize("Identifier"),
    "status": localize("Status"),
    "source": localize("Source"),
    "shape": localize("Shape"),
    "confidence": localize("Confidence"),
    "condition": localize("Condition"),
    "urgency": localize("Urgency"),
    "photo": localize("Photograph"),
    "reviewed_by": localize("Reviewer"),
    "reviewed_at": localize("Reviewed"),
    "model": localize("Model"),
    "mosaic": localize("Mosaic"),
    "sheet": localize("Sheet"),
    "scale": localize("Scale"),
    "issued": localize("Issued"),
    "drawn": localize("Drawn"),
    "checked": localize("Checked"),
    "approved": localize("Approved"),
    "person": localize("Name", _context="person"),
    "signature": localize("Signature"),
    "date": localize("Date"),
    "key_plan": localize("Key plan"),
}

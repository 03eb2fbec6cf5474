"""The pages for looking and reviewing. Each asks named queries, and hands the rows to its template."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from flask import Blueprint, abort, render_template, request

from patchkin.dashboard.site import Row, site, view
from patchkin.graphstore.schema import REGIONS_PER_PHOTO
from patchkin.pipeline.inputs.tags.vocabulary import BACKGROUND

routes = Blueprint("pages", __name__)

PHOTOS_A_PAGE, COMMUNITIES_A_PAGE, CROPS_A_PAGE, CROPS_TO_REVIEW = 48, 24, 96, 18
LINKS_PER_COMMUNITY = 3
PAIRS_PER_LABEL = 2
SUGGESTIONS = 5


class Page(NamedTuple):
    rows: Sequence[Row]
    number: int
    last: int
    total: int


@routes.app_context_processor
def _shared() -> dict[str, Any]:
    return {"view": view, "site": site, "per_photo": REGIONS_PER_PHOTO}


@routes.get("/")
def overview() -> str:
    areas = {row["label"]: row["area"] for row in view().ask("area-by-label")}
    labels = [row | {"area": areas.get(row["label"], 0)} for row in view().ask("label-health")]
    return render_template(
        "overview.html",
        status=site().workspace.status(),
        labels=sorted(labels, key=lambda row: -row["area"]),
        areas=areas,
        pairs=view().ask("label-pairs")[: PAIRS_PER_LABEL * len(labels)],
        to_mark=view().ask("review-photos", limit=1),
        batches=view().ask("batches"),
    )


@routes.get("/photos")
def photos() -> str:
    tag, text, batch = request.args.get("tag", ""), request.args.get("text", ""), request.args.get("batch", 0, int)
    rows = view().ask("photos", tag=tag, batch=batch, text=text)
    if tag and (show := request.args.get("show")) in ("tag-without-region", "region-without-tag"):
        wanted = {row["image"] for row in view().ask(show, label=tag)}
        rows = [row for row in view().ask("photos", tag="", batch=batch, text=text) if row["image"] in wanted]
    return render_template("photos.html", page=_page(rows, PHOTOS_A_PAGE))


@routes.get("/photos/<int:image>")
def photo(image: int) -> str:
    viewer = view()
    if image not in viewer.photos:
        abort(404, f"There is no photo with the id {image}.")
    shape, outlines = viewer.outlines(image)
    regions = view().ask("photo-regions", image=image)
    return render_template(
        "photo.html",
        member=viewer.photos[image],
        shape=shape,
        regions=list(zip(regions, outlines, strict=False)),
        shown=[row["label"] for row in view().ask("photo-labels", image=image)],
        previous=max((other for other in viewer.photos if other < image), default=None),
        following=min((other for other in viewer.photos if other > image), default=None),
    )


@routes.get("/regions/<int:region>")
def why(region: int) -> str:
    """A part of the photo's page."""
    found = _region(region)
    scores = [] if found["community"] is None else view().ask("community-scores", community=found["community"])
    photos = view().photos
    alike = [row for row in view().ask("regions-like", region=region, limit=30) if row["image"] in photos]
    tagged = [row for row in alike if photos[row["image"]].labels is not None]
    return render_template("why.html", found=found, scores=scores[:3], alike=tagged[:6])


@routes.get("/communities")
def communities() -> str:
    rows = view().ask("communities", label=request.args.get("label", ""))
    shown = {row["community"] for row in rows}
    links = view().ask("community-links", limit=LINKS_PER_COMMUNITY * len(view().ask("communities", label="")))
    links = [link for link in links if link["source"] in shown and link["target"] in shown]
    return render_template("communities.html", rows=rows, links=links, page=_page(rows, COMMUNITIES_A_PAGE))


@routes.get("/communities/<int:community>")
def community(community: int) -> str:
    found, members = _community(community), view().ask("community-regions", community=community)
    scores = view().ask("community-scores", community=community)
    photos = len({member["image"] for member in members})
    return render_template(
        "community.html", found=found, scores=scores, photos=photos, page=_page(members, CROPS_A_PAGE)
    )


@routes.get("/review")
def review() -> str:
    kind = "community" if view().snapshot.settings.method == "communities" else "region"
    answered = {fix.target for fix in site().workspace.fixes() if fix.kind == kind}  # some may not be applied yet
    rows = view().ask("review-queue" if kind == "community" else "review-regions", limit=100)
    return render_template("review.html", kind=kind, queue=[row[kind] for row in rows if row[kind] not in answered])


@routes.get("/review/<any(community, region):kind>/<int:target>")
def question(kind: str, target: int) -> str:
    """A part of the review page."""
    if kind == "community":
        found, members = _community(target), view().ask("community-regions", community=target)
        others = [row["label"] for row in (*view().ask("community-scores", community=target), *members)]
    else:
        members = [found := _region(target)]
        others = [found["runner_up"], *(row["label"] for row in view().ask("photo-tags", image=_image(target)))]
    choices = view().choices()
    suggestions = [label for label in dict.fromkeys([found["label"], BACKGROUND, *others]) if label in choices]
    return render_template(
        "question.html",
        kind=kind,
        found=found,
        crops=members[:: -(-len(members) // CROPS_TO_REVIEW)],
        suggestions=suggestions[:SUGGESTIONS],
    )


def _image(region: int) -> int:
    return region // REGIONS_PER_PHOTO


def _region(region: int) -> Row:
    return _row(view().ask("photo-regions", image=_image(region)), "region", region)


def _community(community: int) -> Row:
    return _row(view().ask("communities", label=""), "community", community)


def _row(rows: Sequence[Row], kind: str, number: int) -> Row:
    return next((row for row in rows if row[kind] == number), None) or abort(404, f"There is no {kind} {number}.")


def _page(rows: Sequence[Row], size: int) -> Page:
    last = max(1, -(-len(rows) // size))
    number = min(max(request.args.get("page", 1, int), 1), last)
    return Page(rows[(number - 1) * size : number * size], number, last, len(rows))

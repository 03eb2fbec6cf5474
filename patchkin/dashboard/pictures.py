"""Pictures by id. Their addresses carry the generation's stamp, so that a browser may keep them."""

from flask import Blueprint, Response, abort

from patchkin.dashboard.site import view
from patchkin.pipeline.masks.pictures import colours

routes = Blueprint("pictures", __name__, url_prefix="/pictures")

KEEP = {"Cache-Control": "private, max-age=86400"}
BACKGROUND_COLOUR = (160, 165, 175)


@routes.url_defaults
def _stamped(_: str, values: dict[str, object]) -> None:
    values["v"] = view().snapshot.state.stamp[:8]


@routes.get("/<any(photo, overlay, thumbnail, region, community):kind>/<int:number>")
def picture(kind: str, number: int) -> Response:
    viewer = view()
    draw = {"photo": viewer.photo, "overlay": viewer.overlay, "thumbnail": viewer.thumbnail, "region": viewer.crop}
    try:
        content = draw.get(kind, _mosaic)(number)
    except KeyError:
        abort(404, f"There is no such {kind}.")
    return Response(content, headers=KEEP, mimetype="image/png" if kind == "overlay" else "image/jpeg")


@routes.get("/labels.css")
def label_colours() -> Response:
    """A class for each mask value, as the pages may have no styles of their own."""
    shades = [BACKGROUND_COLOUR, *colours()[1 : len(view().names)].tolist()]
    rules = (f".v{value} {{ --colour: #{bytes(shade).hex()} }}" for value, shade in enumerate(shades))
    return Response("\n".join(rules), headers=KEEP, mimetype="text/css")


def _mosaic(community: int) -> bytes:
    if not (members := view().ask("community-regions", community=community)):
        raise KeyError(community)
    return view().mosaic([member["region"] for member in members])

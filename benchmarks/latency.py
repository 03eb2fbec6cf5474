"""Time the named queries and the dashboard's pages on a trained workspace. No answer comes from a cache."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from patchkin import Workspace
from patchkin.dashboard.server import create_app
from patchkin.queries.named import named_queries

PAGES = (
    *("/", "/photos?tag={label}", "/photos/{image}", "/regions/{region}", "/communities", "/communities/{community}"),
    *("/review", "/review/community/{community}", "/cypher", "/pictures/thumbnail/{image}"),
    *("/pictures/overlay/{image}", "/pictures/region/{region}", "/pictures/community/{community}"),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--repeats", type=int, default=20)
    options = parser.parse_args()
    workspace, rng = Workspace(options.workspace), np.random.default_rng(0)
    app = create_app(workspace)
    client = app.test_client()
    client.get("/", query_string={"token": app.config["TOKEN"]})
    images = workspace.query("photos").image
    choices = {"label": workspace.query("labels").label, "community": workspace.query("communities").community}
    choices |= {"image": images, "region": 1000 * images}

    def query(name: str, values: dict[str, object]) -> None:
        named = named_queries()[name]
        workspace.query(name, {key: values[key] for key in named.kinds if key not in named.defaults})

    def page(path: str, values: dict[str, object]) -> None:
        app.extensions["site"].latest_view().ask.cache_clear()
        if (status := client.get(path.format(**values)).status_code) != 200:
            raise SystemExit(f"{path} answered {status}.")

    def milliseconds(ask: Callable[[dict[str, object]], None]) -> float:
        values, started = {key: rng.choice(column.to_numpy()) for key, column in choices.items()}, time.perf_counter()
        ask(values)
        return 1000 * (time.perf_counter() - started)

    print(f"{len(images):,} photos, {workspace.status().store}. Milliseconds: median, 95th percentile.")
    for ask, names in ((query, named_queries()), (page, PAGES)):
        for name in names:
            times = [milliseconds(partial(ask, name)) for _ in range(1 + options.repeats)][1:]
            print(f"  {name:36}{np.median(times):6.0f}{np.quantile(times, 0.95):6.0f}", flush=True)


if __name__ == "__main__":
    main()

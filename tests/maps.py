"""Uses a map as a person would, with a mouse or with fingers, and reads what it shows."""

import base64
import json
import re
import zlib

import numpy as np
from harness import BINARY, run

PIXEL = """([longitude, latitude]) => {
    const box = view.canvas.getBoundingClientRect();
    const nearest = longitude + 360 * Math.round((view.longitude - longitude) / 360);
    return [box.left + view.x(nearest), box.top + view.y(latitude)];
}"""
COLOURS = """positions => {
    const context = view.canvas.getContext('2d'), box = view.canvas.getBoundingClientRect();
    return positions.map(PIXEL).map(([x, y]) => [x - box.left, y - box.top])
        .filter(([x, y]) => x > 0 && y > 0 && x < view.width - 1 && y < view.height - 1)
        .map(([x, y]) => [...context.getImageData(x * devicePixelRatio, y * devicePixelRatio, 1, 1).data]);
}""".replace("PIXEL", PIXEL)


def settle(page):
    page.wait_for_selector("body[aria-busy=false]")


def show(page, source, folder, *options):
    """Draws a table or some files, and opens the page. Returns what the command has said."""
    done = run([BINARY, "map", source, "-o", folder / "map.html", *options])
    page.goto((folder / "map.html").as_uri())
    settle(page)
    return done.stderr


def tooltip(page):
    return page.locator("#tooltip:visible > div").all_text_contents()


def point_at(page, position):
    """The lines of the tooltip at a longitude and a latitude."""
    (page.touchscreen.tap if page.has_touch else page.mouse.move)(*page.evaluate(PIXEL, position))
    page.evaluate("new Promise(requestAnimationFrame)")
    return tooltip(page)


def press(page, label):
    button = page.get_by_role("button", name=label)
    button.tap() if page.has_touch else button.click()
    settle(page)


def touch(page, *frames):
    """Puts fingers on the pixels of the first frame, and moves them through the others."""
    session = page.context.new_cdp_session(page)
    for index, pixels in enumerate([*frames, []]):
        kind = "touchEnd" if not pixels else "touchMove" if index else "touchStart"
        fingers = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(pixels)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})


def zoom(page, position, times=1):
    """Zooms in fourfold at a position, by the wheel or by pinching."""
    for _ in range(times):
        x, y = page.evaluate(PIXEL, position)
        before = page.evaluate("view.xScale")
        if page.has_touch:
            touch(page, *([(x - apart, y), (x + apart, y)] for apart in (10, 25, 40)))
        else:
            page.mouse.move(x, y)
            page.mouse.wheel(0, -400)
        page.wait_for_function(f"() => view.xScale > {3.9 * before}")
        settle(page)


def drag(page, start, end):
    before = page.evaluate("view.key")
    if page.has_touch:
        touch(page, [start], [end])
    else:
        page.mouse.move(*start)
        page.mouse.down()
        page.mouse.move(*end, steps=3)
        page.mouse.up()
    page.wait_for_function("key => view.key != key", arg=before)
    settle(page)


def colours(page, positions):
    """The red, green, blue and opacity of the canvas at those of the positions that are in view."""
    return np.array(page.evaluate(COLOURS, np.asarray(positions, float).tolist()))


def stored_fields(path):
    """The title of the opening field, and for each title the value at each latitude and longitude."""
    html = path.read_text()
    data = json.loads(re.search('id="data"[^>]*>(.*?)</script>', html)[1])
    arrays = dict(re.findall('id="array-(\\d+)"[^>]*>(.*?)</script>', html))

    def unpack(index, kind):
        planes = np.frombuffer(zlib.decompress(base64.b64decode(arrays[str(index)])), "u1").reshape(4, -1)
        return planes.T.copy().view(kind).ravel()

    fields = {}
    for field in data["fields"]:
        grid = data["grids"][field["grid"]]
        y, x = ((unpack(grid[axis], "<i4").cumsum(dtype="i4") / 1e7).tolist() for axis in ("latitudes", "longitudes"))
        points = zip(zip(y, x, strict=True), unpack(field["values"], "<f4").tolist(), strict=True)
        fields[field["title"]] = {position: value for position, value in points if not np.isnan(value)}
    return data["fields"][data["openingField"]]["title"], fields

"""Points at places on a map."""

PIXEL = """([lon, lat]) => {
    const map = document.getElementById('map'), box = map.getBoundingClientRect(), {xaxis, yaxis} = map._fullLayout;
    return [box.left + xaxis._offset + xaxis.l2p(lon), box.top + yaxis._offset + yaxis.l2p(lat)];
}"""


def hover(page, position):
    x, y = page.evaluate(PIXEL, position)
    page.mouse.move(5, 5)
    page.wait_for_selector(".hovertext", state="detached")
    page.mouse.move(x, y)
    page.wait_for_selector(".hovertext")
    return page.locator(".hovertext tspan.line").all_text_contents()

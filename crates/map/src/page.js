"use strict";

// Thousands of points are smooth only with WebGL, which some browsers have turned off.
const POINTS = document.createElement("canvas").getContext("webgl") ? "scattergl" : "scatter";

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const coastline = JSON.parse(element("coastline").textContent);

// Plotly reads tags in labels, and turns these entities back into text.
const asText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function setTitle(title) {
  document.title = element("title").textContent = title;
}

// The coast, once for each number of degrees to move it east by.
const coast = (...shifts) => ({
  type: "scatter",
  mode: "lines",
  x: shifts.flatMap((shift) => coastline.flatMap((line) => [...line.map(([longitude]) => longitude + shift), null])),
  y: shifts.flatMap(() => coastline.flatMap((line) => [...line.map(([, latitude]) => latitude), null])),
  line: { color: "#444", width: 0.8 },
  hoverinfo: "skip",
  showlegend: false,
});

// Shapes are true at this latitude. Without `ranges`, the view opens on all that is drawn.
function plot(traces, latitude, ranges = []) {
  const axis = { showgrid: false, zeroline: false, ticksuffix: "°" };
  const layout = {
    xaxis: { ...axis, range: ranges[0] },
    yaxis: { ...axis, range: ranges[1], scaleanchor: "x", scaleratio: 1 / Math.cos((latitude * Math.PI) / 180) },
    margin: { l: 44, r: 8, t: 8, b: 28 },
    legend: { x: 0, y: 1 },
    dragmode: "pan",
    hovermode: "closest",
    hoverlabel: { bgcolor: "white" },
    uirevision: "kept",
  };
  const settings = { scrollZoom: true, responsive: true, displaylogo: false, modeBarButtonsToRemove: ["select2d", "lasso2d"] };
  return Plotly.react("map", traces, layout, settings);
}


"use strict";

// What both kinds of page share: the data, the colours, the controls, and a view of the Earth that pans and zooms.

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const RADIANS = Math.PI / 180;

// Reads an array that `pack` in page.rs has written.
async function unpack(name, ArrayType) {
  const text = atob(element(`array-${name}`).textContent);
  const packed = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) packed[at] = text.charCodeAt(at);
  const inflated = new Response(packed).body.pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(inflated).arrayBuffer());

  const count = planes.length / 4;
  const words = new Uint32Array(count);
  for (let at = 0; at < count; at++) {
    words[at] = planes[at] | (planes[count + at] << 8) | (planes[2 * count + at] << 16) | (planes[3 * count + at] << 24);
  }
  return new ArrayType(words.buffer);
}

// Makes an element. Children that are strings stay text.
function make(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function setTitle(title) {
  document.title = element("title").title = element("title").textContent = title;
}

// Adds a row with a name, some inputs, and buttons that call `step` with -1 or 1. It returns the two buttons.
function addControl(name, inputs, step) {
  const button = (sign, word, symbol) => make("button", { ariaLabel: `${word} ${name.toLowerCase()}`, onclick: () => step(sign) }, symbol);
  const [previous, next] = [button(-1, "Previous", "◀"), button(1, "Next", "▶")];
  element("controls").append(make("div", { className: "control" }, make("span", {}, name), previous, ...inputs, next));
  return { previous, next };
}

const VIRIDIS = [[68, 1, 84], [71, 45, 123], [59, 82, 139], [44, 114, 142], [33, 145, 140], [40, 174, 128], [94, 201, 98], [173, 220, 48], [253, 231, 37]];

// The red, green and blue at a share of the scale, from 0 to 1.
function colourAt(share) {
  const position = Math.min(1, Math.max(0, share)) * (VIRIDIS.length - 1);
  const [below, above] = [VIRIDIS[Math.floor(position)], VIRIDIS[Math.ceil(position)]];
  return below.map((part, channel) => Math.round(part + (above[channel] - part) * (position % 1)));
}

// `colour` gives the colour at a share of the bar, as `colourAt` does.
function setLegend(label, ticks, colour) {
  const stops = VIRIDIS.map((_, index) => `rgb(${colour(index / (VIRIDIS.length - 1))})`);
  element("label").textContent = label;
  element("bar").style.background = `linear-gradient(to right, ${stops})`;
  element("ticks").replaceChildren(...ticks.map((tick) => make("span", {}, tick)));
}

// A longitude from -180 up to 180.
const wrapped = (longitude) => longitude - 360 * Math.floor((longitude + 180) / 360);

function inHemisphere(degrees, positive, negative) {
  return `${Number(Math.abs(degrees).toFixed(5))}°${degrees < 0 ? negative : positive}`;
}

function positionInWords(longitude, latitude) {
  return `${inHemisphere(latitude, "N", "S")}, ${inHemisphere(wrapped(longitude), "E", "W")}`;
}

// The least box around some positions. It crosses 180 degrees if that makes it narrower.
function boxAround(longitudes, latitudes) {
  const boxes = [-180, 0].map((seam) => {
    const box = { west: Infinity, east: -Infinity, south: Infinity, north: -Infinity };
    for (let at = 0; at < longitudes.length; at++) {
      const longitude = longitudes[at] - 360 * Math.floor((longitudes[at] - seam) / 360);
      box.west = Math.min(box.west, longitude);
      box.east = Math.max(box.east, longitude);
      box.south = Math.min(box.south, latitudes[at]);
      box.north = Math.max(box.north, latitudes[at]);
    }
    return box;
  });
  const [usual, other] = boxes.map((box) => box.east - box.west);
  return other < 0.9 * usual ? boxes[1] : boxes[0];
}

// The lines of the coast, as `scripts/make_coastline.py` has stored them.
async function readCoastline() {
  const numbers = await unpack("coastline", Int32Array);
  const lines = [];
  for (let at = 4; at < numbers.length; ) {
    const line = { points: new Float32Array(2 * numbers[at++]), least: [Infinity, Infinity], most: [-Infinity, -Infinity] };
    const units = [0, 0];
    for (let index = 0; index < line.points.length; index++) {
      const axis = index % 2;
      units[axis] += numbers[at++];
      const degrees = (units[axis] * numbers[axis]) / 1e9 + numbers[2 + axis] / 1e6;
      line.points[index] = degrees;
      line.least[axis] = Math.min(line.least[axis], degrees);
      line.most[axis] = Math.max(line.most[axis], degrees);
    }
    lines.push(line);
  }
  return lines;
}

// Shows latitudes and longitudes as straight lines, and repeats the Earth to the east and the west.
//
// The page sets two functions. `paint(context, isMoving)` draws its data, and `describe(x, y)` gives the lines of the
// tooltip at a pixel, or nothing.
const view = {
  canvas: element("map"),
  width: 1,
  height: 1,
  // The position in the middle, and the pixels in a degree of longitude and of latitude.
  longitude: 0,
  latitude: 0,
  xScale: 1,
  yScale: 1,
  // The pixel that the tooltip is for.
  pointer: null,
  isMoving: false,

  async open(box, paint, describe) {
    Object.assign(this, { box, paint, describe, coastline: await readCoastline() });
    this.measure();
    this.reset();
    new ResizeObserver(() => this.measure() && this.requestDraw()).observe(this.canvas);
    listenToGestures(this);
  },

  // Returns whether the size has changed.
  measure() {
    const [width, height] = [this.canvas.clientWidth, this.canvas.clientHeight].map((pixels) => Math.max(1, pixels));
    const hasChanged = width !== this.width || height !== this.height;
    Object.assign(this, { width, height });
    return hasChanged;
  },

  reset() {
    const { west, east, south, north } = this.box;
    this.longitude = (west + east) / 2;
    this.latitude = (south + north) / 2;
    // Shapes are true in the middle, unless the data goes round the Earth.
    const aspect = east - west > 270 ? 1 : Math.cos(Math.min(60, Math.abs(this.latitude)) * RADIANS);
    const margin = east - west > 350 ? 1 : this.box.margin ?? 1.15;
    const spans = [(east - west) * aspect, north - south].map((degrees) => margin * (degrees || (east === west && north === south ? 2 : 0)));
    this.yScale = Math.min(this.width / spans[0], this.height / spans[1]);
    this.xScale = aspect * this.yScale;
    this.requestDraw();
  },

  x(longitude) {
    return this.width / 2 + (longitude - this.longitude) * this.xScale;
  },
  y(latitude) {
    return this.height / 2 - (latitude - this.latitude) * this.yScale;
  },
  longitudeAt(x) {
    return this.longitude + (x - this.width / 2) / this.xScale;
  },
  latitudeAt(y) {
    return this.latitude - (y - this.height / 2) / this.yScale;
  },

  // The multiples of 360 degrees by which something between these longitudes must be moved to be in view.
  turns(west = -180, east = 180) {
    const first = Math.ceil((this.longitudeAt(0) - east) / 360);
    const last = Math.floor((this.longitudeAt(this.width) - west) / 360);
    return Array.from({ length: Math.max(0, last - first + 1) }, (_, index) => 360 * (first + index));
  },

  // Changes with anything that moves the data on the canvas.
  get key() {
    return [this.width, this.height, this.longitude, this.latitude, this.xScale].join();
  },

  // Moves what is at one pixel to another, and zooms around that by a factor.
  move([fromX, fromY], [toX, toY], factor) {
    const [longitude, latitude] = [this.longitudeAt(fromX), this.latitudeAt(fromY)];
    const leastFactor = Math.min(1, this.width / 400 / this.xScale, this.height / 200 / this.yScale);
    const allowed = Math.min(Math.max(factor, leastFactor), Math.max(1, 1e7 / this.yScale));
    this.xScale *= allowed;
    this.yScale *= allowed;
    this.longitude += longitude - this.longitudeAt(toX);
    this.latitude = Math.min(90, Math.max(-90, this.latitude + latitude - this.latitudeAt(toY)));

    this.isMoving = true;
    clearTimeout(this.restTimer);
    this.restTimer = setTimeout(() => {
      this.isMoving = false;
      this.requestDraw();
    }, 100);
    this.requestDraw();
  },

  // The page is marked as busy until all is drawn.
  requestDraw() {
    document.body.ariaBusy = "true";
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.draw();
      document.body.ariaBusy = `${this.isMoving}`;
    });
  },

  draw() {
    const context = sizedContext(this.canvas, this);
    this.paint(context, this.isMoving);
    if (this.overlayKey !== this.key) {
      this.overlayKey = this.key;
      this.overlay ??= make("canvas");
      const overlay = sizedContext(this.overlay, this);
      drawCoast(overlay, this);
      drawDegrees(overlay, this);
    }
    context.drawImage(this.overlay, 0, 0, this.width, this.height);
    this.paintAbove?.(context);
    this.showTooltip();
  },

  showTooltip() {
    const tooltip = element("tooltip");
    const lines = this.pointer && !this.isMoving && this.describe(...this.pointer);
    tooltip.hidden = !lines;
    if (!lines) return;
    tooltip.replaceChildren(...lines.map((line) => make("div", {}, line)));
    const [x, y] = this.pointer;
    const above = y - tooltip.offsetHeight - 14;
    tooltip.style.left = "0";
    tooltip.style.left = `${Math.max(0, Math.min(x + 12, this.width - tooltip.offsetWidth))}px`;
    tooltip.style.top = `${above < 0 ? y + 20 : above}px`;
  },
};

// Clears a canvas and gives it the size of the view, with all the pixels that the screen has.
function sizedContext(canvas, { width, height }) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

// A dark line on a light one shows on any colour. Points that are less than a pixel or two apart are left out.
function drawCoast(context, view) {
  const leastStep = view.isMoving ? 4 : 1.5;
  const path = new Path2D();
  for (const turn of view.turns()) {
    for (const { points, least, most } of view.coastline) {
      const [left, right, top, bottom] = [view.x(least[0] + turn), view.x(most[0] + turn), view.y(most[1]), view.y(least[1])];
      const isInView = right > 0 && left < view.width && bottom > 0 && top < view.height;
      if (!isInView || right - left + bottom - top < 2 * leastStep) continue;

      let [lastX, lastY] = [view.x(points[0] + turn), view.y(points[1])];
      let isDown = false;
      for (let at = 2; at < points.length; at += 2) {
        const x = view.x(points[at] + turn);
        const y = view.y(points[at + 1]);
        if (Math.abs(x - lastX) + Math.abs(y - lastY) < leastStep && at + 2 < points.length) continue;
        const isSeen = Math.max(x, lastX) > 0 && Math.min(x, lastX) < view.width && Math.max(y, lastY) > 0 && Math.min(y, lastY) < view.height;
        if (isSeen && !isDown) path.moveTo(lastX, lastY);
        if (isSeen) path.lineTo(x, y);
        isDown = isSeen;
        lastX = x;
        lastY = y;
      }
    }
  }
  context.lineJoin = "bevel";
  for (const [strokeStyle, lineWidth] of [["rgb(255 255 255 / 70%)", 2.2], ["#111", 0.8]]) {
    Object.assign(context, { strokeStyle, lineWidth });
    context.stroke(path);
  }
  // A coarse coast is drawn again once the view rests.
  if (view.isMoving) view.overlayKey = null;
}

// Labels the bottom and the left edge at round numbers of degrees.
function drawDegrees(context, view) {
  const STEPS = [1e-4, 1e-3, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 90];
  const multiples = (from, to, scale) => {
    const step = STEPS.find((step) => step * scale > 80) ?? 180;
    const first = Math.ceil(from / step);
    return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => (first + index) * step);
  };
  const label = (text, x, y, textAlign) => {
    Object.assign(context, { font: "11px system-ui", textAlign, textBaseline: "middle", lineWidth: 3, strokeStyle: "white", fillStyle: "#222" });
    context.strokeText(text, x, y);
    context.fillText(text, x, y);
  };
  for (const longitude of multiples(view.longitudeAt(20), view.longitudeAt(view.width - 20), view.xScale)) {
    label(inHemisphere(wrapped(longitude), "E", "W"), view.x(longitude), view.height - 8, "center");
  }
  for (const latitude of multiples(Math.max(-90, view.latitudeAt(view.height - 24)), Math.min(90, view.latitudeAt(6)), view.yScale)) {
    label(inHemisphere(latitude, "N", "S"), 4, view.y(latitude), "left");
  }
}

// One pointer drags, two pinch, and the wheel zooms. A mouse shows the tooltip by hovering, and a finger by tapping.
function listenToGestures(view) {
  const pressed = new Map();
  const pixelOf = (event) => [event.offsetX, event.offsetY];
  const middle = (pixels) => [0, 1].map((axis) => pixels.reduce((sum, pixel) => sum + pixel[axis], 0) / pixels.length);
  const spread = ([a, b]) => (b ? Math.hypot(a[0] - b[0], a[1] - b[1]) || 1 : 1);
  const pointAt = (pixel) => {
    view.pointer = pixel;
    view.showTooltip();
  };

  view.canvas.onpointerdown = (event) => {
    view.canvas.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, pixelOf(event));
    pointAt(pixelOf(event));
  };
  view.canvas.onpointermove = (event) => {
    if (!pressed.has(event.pointerId)) return pointAt(pixelOf(event));
    const before = [...pressed.values()];
    pressed.set(event.pointerId, pixelOf(event));
    const after = [...pressed.values()];
    view.pointer = after.length === 1 ? after[0] : null;
    view.move(middle(before), middle(after), spread(after) / spread(before));
  };
  view.canvas.onpointerup = view.canvas.onpointercancel = (event) => pressed.delete(event.pointerId);
  view.canvas.onpointerleave = (event) => event.pointerType === "mouse" && pointAt(null);
  view.canvas.ondblclick = () => view.reset();
  const zoom = (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 40 : 1);
    view.move(pixelOf(event), pixelOf(event), 2 ** (-pixels / 200));
  };
  view.canvas.addEventListener("wheel", zoom, { passive: false });
}

// Dots at some positions. Those that share a position stand in a ring around it, so that none hides another.
class Markers {
  constructor(longitudes, latitudes) {
    Object.assign(this, { longitudes, latitudes, offsets: Array.from(longitudes, () => [0, 0]) });
    const byPosition = Map.groupBy(longitudes.keys(), (index) => `${longitudes[index]} ${latitudes[index]}`);
    for (const indices of [...byPosition.values()].filter((indices) => indices.length > 1)) {
      const radius = Math.max(5, 1.5 * indices.length);
      indices.forEach((index, rank) => {
        const angle = (2 * Math.PI * rank) / indices.length;
        this.offsets[index] = [radius * Math.cos(angle), radius * Math.sin(angle)];
      });
    }
  }

  // Calls `visit` with the index and the pixel of each of these markers, in each copy of the Earth that is in view.
  forEach(indices, visit) {
    for (const turn of view.turns()) {
      for (const index of indices) {
        const [east, south] = this.offsets[index];
        visit(index, view.x(wrapped(this.longitudes[index]) + turn) + east, view.y(this.latitudes[index]) + south);
      }
    }
  }

  draw(context, indices, radius, colourOf) {
    this.forEach(indices, (index, x, y) => {
      if (x < -radius || y < -radius || x > view.width + radius || y > view.height + radius) return;
      context.fillStyle = colourOf(index);
      context.beginPath();
      context.arc(x, y, radius, 0, 2 * Math.PI);
      context.fill();
    });
  }

  // The nearest of these markers that is within reach of a finger.
  nearest(indices, x, y) {
    let found;
    let least = 16;
    this.forEach(indices, (index, ownX, ownY) => {
      const distance = Math.hypot(ownX - x, ownY - y);
      if (distance <= least) [found, least] = [index, distance];
    });
    return found;
  }
}

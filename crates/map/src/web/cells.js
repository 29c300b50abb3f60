// Finds the point whose cell each pixel of the view lies in. Colours and the tooltip both come from that, so they agree.

const NO_POINT = -1;

// How far the cell of each of some sorted numbers reaches down and up: half way to its neighbour, but not across a gap.
//
// With a `period`, the first and the last are neighbours too. A number that is alone reaches as far as `alone`.
function reaches(numbers, period, alone) {
  const last = numbers.length - 1;
  const around = period ? numbers[0] + period - numbers[last] : Infinity;
  const gapAbove = (index) => (index < 0 || index === last ? around : numbers[index + 1] - numbers[index]);
  const down = new Float64Array(numbers.length);
  const up = new Float64Array(numbers.length);
  for (let index = 0; index <= last; index++) {
    const [below, above] = last ? [gapAbove(index - 1), gapAbove(index)] : [2 * alone, 2 * alone];
    down[index] = (below > 1.9 * above ? above : below) / 2;
    up[index] = (above > 1.9 * below ? below : above) / 2;
  }
  return { numbers, down, up };
}

// The index of the cell that has `number`, or NO_POINT.
function cellOf({ numbers, down, up }, number) {
  let [low, high] = [0, numbers.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (number > numbers[middle] + up[middle] + 1e-9) low = middle + 1;
    else high = middle;
  }
  return number >= numbers[low] - down[low] - 1e-9 && number <= numbers[low] + up[low] + 1e-9 ? low : NO_POINT;
}

// The cells of points that are sorted along parallels, as those of regular, Gaussian and reduced grids are.
function cellsAlongParallels({ latitudes, longitudes }) {
  const starts = [];
  for (let point = 0; point < latitudes.length; point++) {
    if (latitudes[point] !== latitudes[point - 1]) starts.push(point);
  }
  const rows = reaches(starts.map((start) => latitudes[start]));
  // The cell of the last row goes on to a pole that is less than a row away, as in a Gaussian grid.
  if (rows.numbers[0] - 2 * rows.down[0] < -90) rows.down[0] = rows.numbers[0] + 90;
  if (rows.numbers.at(-1) + 2 * rows.up.at(-1) > 90) rows.up[starts.length - 1] = 90 - rows.numbers.at(-1);
  const columns = [];

  return (found) => {
    const longitudesOfPixels = Float64Array.from({ length: view.width }, (_, x) => wrapped(view.longitudeAt(x + 0.5)));
    let previous = NO_POINT;
    for (let y = 0; y < view.height; y++) {
      const row = cellOf(rows, view.latitudeAt(y + 0.5));
      const first = y * view.width;
      if (row !== NO_POINT && row === previous) found.copyWithin(first, first - view.width, first);
      else if (row !== NO_POINT) {
        const cells = (columns[row] ??= reaches(longitudes.subarray(starts[row], starts[row + 1]), 360, rows.up[row]));
        for (let x = 0; x < view.width; x++) {
          const longitude = longitudesOfPixels[x];
          let column = cellOf(cells, longitude);
          if (column === NO_POINT) column = cellOf(cells, longitude - 360 * Math.sign(longitude));
          if (column !== NO_POINT) found[first + x] = starts[row] + column;
        }
      }
      previous = row;
    }
  };
}

// The cells of any other grid. A pixel goes to the nearest point whose rectangle, from `fields/cells.rs`, has it.
function cellsInRectangles({ latitudes, longitudes, rectangles }) {
  const HALF_SIDES = Float64Array.from({ length: 1024 }, (_, code) => (code ? 2 ** (-code / 32) : 0));
  const [SINES, COSINES] = [Math.sin, Math.cos].map((of) => Float64Array.from({ length: 256 }, (_, code) => of((code * Math.PI) / 256)));

  return (found) => {
    const { width, height, xScale, yScale } = view;
    const table = (length, of) => Float64Array.from({ length }, (_, pixel) => of(pixel + 0.5));
    const [rowSines, rowCosines] = [Math.sin, Math.cos].map((of) => table(height, (y) => of(view.latitudeAt(y) * RADIANS)));
    const [columnSines, columnCosines] = [Math.sin, Math.cos].map((of) => table(width, (x) => of(view.longitudeAt(x) * RADIANS)));
    const [highest, lowest] = [Math.max(0, view.y(90) - 0.5), Math.min(height - 1, view.y(-90) - 0.5)];
    const distances = new Float32Array(width * height).fill(Infinity);
    const [originX, originY, turnPixels] = [view.x(0) - 0.5, view.y(0) - 0.5, 360 * xScale];

    for (let point = 0; point < latitudes.length; point++) {
      const code = rectangles[point];
      const halfLength = HALF_SIDES[code & 1023];
      const halfWidth = HALF_SIDES[(code >> 10) & 1023];
      const reach = Math.sqrt(halfLength * halfLength + halfWidth * halfWidth) / RADIANS;
      const middleY = originY - latitudes[point] * yScale;
      const top = Math.ceil(Math.max(highest, middleY - reach * yScale));
      const bottom = Math.floor(Math.min(lowest, middleY + reach * yScale));
      if (top > bottom) continue;

      // Near a pole, a cell spans many longitudes.
      const narrowest = Math.cos(Math.min(90, Math.abs(latitudes[point]) + reach) * RADIANS);
      const reachX = Math.min(180, reach / narrowest) * xScale;
      let middleX = originX + longitudes[point] * xScale;
      middleX -= turnPixels * Math.floor((middleX + reachX) / turnPixels);
      for (; middleX - reachX < width; middleX += turnPixels) {
        const left = Math.max(0, Math.ceil(middleX - reachX));
        const right = Math.min(width - 1, Math.floor(middleX + reachX));
        if (left > right) continue;

        const latitudeSine = Math.sin(latitudes[point] * RADIANS);
        const latitudeCosine = Math.cos(latitudes[point] * RADIANS);
        const longitudeSine = Math.sin(longitudes[point] * RADIANS);
        const longitudeCosine = Math.cos(longitudes[point] * RADIANS);
        const angleSine = SINES[code >> 20];
        const angleCosine = COSINES[code >> 20];
        for (let y = top; y <= bottom; y++) {
          for (let x = left; x <= right; x++) {
            // Where the pixel is on the plane that touches the Earth at the point.
            const east = rowCosines[y] * (columnSines[x] * longitudeCosine - columnCosines[x] * longitudeSine);
            const turnCosine = columnCosines[x] * longitudeCosine + columnSines[x] * longitudeSine;
            const north = rowSines[y] * latitudeCosine - rowCosines[y] * latitudeSine * turnCosine;
            const isInside =
              Math.abs(east * angleCosine + north * angleSine) <= halfLength &&
              Math.abs(north * angleCosine - east * angleSine) <= halfWidth;
            const distance = east * east + north * north;
            if (isInside && distance < distances[y * width + x]) {
              distances[y * width + x] = distance;
              found[y * width + x] = point;
            }
          }
        }
      }
    }
  };
}

// Draws a grid as filled cells. `colourOf` gives a point's colour as the four bytes of a pixel.
class Cells {
  constructor(grid) {
    this.find = (grid.shape === "parallels" ? cellsAlongParallels : cellsInRectangles)(grid);
    this.picture = make("canvas");
  }

  // While the view moves, the last picture is stretched, because finding the cells anew takes longer than a frame.
  draw(context, isMoving, colourOf) {
    if (!isMoving || !this.found) {
      const { width, height } = view;
      if (this.key !== view.key) {
        this.key = view.key;
        this.found = new Int32Array(width * height).fill(NO_POINT);
        this.find(this.found);
        this.edges = [view.longitudeAt(0), view.latitudeAt(0), view.longitudeAt(width), view.latitudeAt(height)];
      }
      const image = new ImageData(width, height);
      const pixels = new Uint32Array(image.data.buffer);
      const found = this.found;
      for (let at = 0; at < pixels.length; at++) if (found[at] !== NO_POINT) pixels[at] = colourOf(found[at]);
      Object.assign(this.picture, { width, height }).getContext("2d").putImageData(image, 0, 0);
    }

    const [west, north, east, south] = this.edges;
    context.imageSmoothingEnabled = false;
    context.drawImage(this.picture, view.x(west), view.y(north), (east - west) * view.xScale, (north - south) * view.yScale);
  }

  pointAt(x, y) {
    const point = this.key === view.key ? this.found[Math.floor(y) * view.width + Math.floor(x)] : NO_POINT;
    return point === NO_POINT ? undefined : point;
  }
}

//! Where the points of a field are, and in which order they are stored.

use super::field::Unsupported;
use super::octets::Octets;
use crate::Result;
use crate::columns::usual_longitude;
use crate::error::content;

/// The most points in a field. A global grid of 1 km has 933 million.
const MAX_POINTS: u64 = 1 << 30;

/// A regular grid of latitudes and longitudes.
#[derive(Debug, PartialEq)]
pub(super) struct Grid {
    /// Each in the direction in which the first row or column is stored.
    pub latitudes: Vec<f64>,
    pub longitudes: Vec<f64>,
    scan: Scan,
}

/// Flag table 3.4, whose first three bits edition 1 has too.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Scan(u8);

impl Scan {
    const WESTWARD: u8 = 0x80;
    const NORTHWARD: u8 = 0x40;
    const BY_COLUMN: u8 = 0x20;
    const ALTERNATING: u8 = 0x10;
    const STAGGERED: u8 = 0x0e;

    fn has(self, flag: u8) -> bool {
        self.0 & flag != 0
    }
}

/// An axis as a header gives it, in the header's units.
struct Axis {
    first: i64,
    last: i64,
    increment: Option<u64>,
    count: u64,
}

impl Axis {
    /// Whole numbers are divided once, so each position is the double nearest to its decimal.
    fn degrees(&self, per_degree: f64) -> Vec<f64> {
        let gaps = (self.count as i64 - 1).max(1);
        let mut span = self.last - self.first;
        // The increment is often rounded, and so the ends decide, unless it is they that are slightly off.
        if let Some(exact) = self.increment.map(|increment| increment as i64 * gaps * span.signum())
            && ((exact - span).abs() as f64) < 1e-5 * per_degree
        {
            span = exact;
        }
        (0..self.count as i64).map(|i| (self.first * gaps + span * i) as f64 / (gaps as f64 * per_degree)).collect()
    }
}

type Parsed = Result<std::result::Result<Grid, Unsupported>>;

impl Grid {
    /// Section 2.
    pub fn of_edition1(section: Octets) -> Parsed {
        let kind = section.byte(6)?;
        let (0, Some(columns), Some(rows)) = (kind, section.optional(7, 2)?, section.optional(9, 2)?) else {
            return Ok(Err(Unsupported(format!("its grid, of type {kind}, is not a regular latitude/longitude grid"))));
        };
        let axis = |first, last, count| -> Result<Axis> {
            Ok(Axis { first: section.signed(first, 3)?, last: section.signed(last, 3)?, increment: None, count })
        };
        Self::regular(axis(11, 18, rows)?, axis(14, 21, columns)?, 1e3, Scan(section.byte(28)? & 0xe0))
    }

    /// Section 3.
    pub fn of_edition2(section: Octets) -> Parsed {
        let template = section.unsigned(13, 2)?;
        if template != 0 || section.byte(6)? != 0 || section.byte(11)? != 0 {
            return Ok(Err(Unsupported(format!(
                "its grid, of template 3.{template}, is not a regular latitude/longitude grid"
            ))));
        }
        let (columns, rows) = (section.unsigned(31, 4)?, section.unsigned(35, 4)?);
        let points = section.unsigned(7, 4)?;
        if columns * rows != points {
            return Err(content!("its grid has {columns} x {rows} points, but {points} are announced"));
        }
        let given = |octet| Ok::<_, crate::Error>(section.optional(octet, 4)?.filter(|&value| value != 0));
        let per_degree = given(39)?.zip(given(43)?).map_or(1e6, |(angle, parts)| parts as f64 / angle as f64);
        let axis = |first, last, increment, count| -> Result<Axis> {
            Ok(Axis {
                first: section.signed(first, 4)?,
                last: section.signed(last, 4)?,
                increment: given(increment)?,
                count,
            })
        };
        Self::regular(axis(47, 56, 68, rows)?, axis(51, 60, 64, columns)?, per_degree, Scan(section.byte(72)?))
    }

    fn regular(latitude: Axis, mut longitude: Axis, per_degree: f64, scan: Scan) -> Parsed {
        const MAX_SIDE: u64 = 1 << 20;
        let (rows, columns) = (latitude.count, longitude.count);
        if !(1..=MAX_POINTS).contains(&(rows * columns)) || rows.max(columns) > MAX_SIDE {
            return Err(content!(
                "its grid has {columns} x {rows} points; the limits are {MAX_SIDE} a side and {MAX_POINTS} in all"
            ));
        }
        if scan.has(Scan::STAGGERED) {
            return Ok(Err(Unsupported("its grid has staggered rows".to_owned())));
        }
        if rows > 1 && (latitude.last > latitude.first) != scan.has(Scan::NORTHWARD) {
            return Ok(Err(Unsupported("its first and last latitudes contradict its scanning mode".to_owned())));
        }
        let circle = (360.0 * per_degree).round() as i64;
        let direction = if scan.has(Scan::WESTWARD) { -1 } else { 1 };
        if (longitude.last - longitude.first) * direction <= 0 && columns > 1 {
            longitude.last += direction * circle;
        }
        if longitude.first.max(longitude.last) > circle {
            (longitude.first, longitude.last) = (longitude.first - circle, longitude.last - circle);
        }
        let latitudes = latitude.degrees(per_degree);
        if latitudes.iter().any(|latitude| latitude.abs() > 90.001) {
            return Err(content!("its grid reaches beyond a pole"));
        }
        let longitudes = longitude.degrees(per_degree).into_iter().map(usual_longitude).collect();
        Ok(Ok(Self { latitudes, longitudes, scan }))
    }

    pub fn points(&self) -> usize {
        self.latitudes.len() * self.longitudes.len()
    }

    /// Whether the points are stored row after row, all in one direction.
    pub fn is_stored_by_row(&self) -> bool {
        !self.scan.has(Scan::BY_COLUMN | Scan::ALTERNATING)
    }

    /// Where the value at a row and a column is stored.
    pub fn place(&self, row: usize, column: usize) -> usize {
        let (outer, inner, length) = match self.scan.has(Scan::BY_COLUMN) {
            true => (column, row, self.latitudes.len()),
            false => (row, column, self.longitudes.len()),
        };
        let is_reversed = self.scan.has(Scan::ALTERNATING) && outer % 2 == 1;
        outer * length + if is_reversed { length - 1 - inner } else { inner }
    }
}

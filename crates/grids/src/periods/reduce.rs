//! Carries out the recipes of one variable for some consecutive periods.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use arrow_array::{Array, ArrayRef, new_null_array};
use arrow_select::concat::concat;
use table::{Column, ColumnType, Packed, SourceError, cast};

use super::accumulator::Accumulator;
use super::plan::Term;
use super::{Aggregation, Recipe, SliceId, Statistic};
use crate::arrays::to_doubles;

type Result<T> = std::result::Result<T, SourceError>;

/// Reads a slice, and any after it that are stored with it. Later calls ask for the rest of the range of indices.
pub type ReadSlices<'a> = &'a dyn Fn(SliceId, Range<usize>) -> Result<Vec<Column>>;

/// The column of the variable and then one for each of the `statistics`, all of the type `kind`.
///
/// Each period has so many `rows`, which are NULL if it has no recipe.
pub fn reduce(
    recipes: &[Option<&Recipe>],
    statistics: &[Statistic],
    allow_partial: bool,
    rows: usize,
    kind: ColumnType,
    read: ReadSlices,
) -> Result<Vec<Column>> {
    let mut slices = SliceReader::new(recipes, read);
    if let [Some(only)] = recipes
        && only.treatment.aggregation == Aggregation::First
    {
        return Ok(vec![slices.get(only.terms[0].first)?]);
    }

    let mut columns = vec![Vec::new(); 1 + statistics.len()];
    for recipe in recipes {
        let mut results = match recipe {
            None => Vec::new(),
            Some(recipe) if recipe.treatment.aggregation == Aggregation::First => {
                vec![slices.get(recipe.terms[0].first)?.expand(rows)?]
            }
            Some(recipe) => {
                let mut accumulator = Accumulator::new(recipe.treatment.aggregation, statistics, allow_partial, rows);
                for term in &recipe.terms {
                    add_term(&mut accumulator, recipe, term, rows, &mut slices)?;
                }
                accumulator.finish()
            }
        };
        results.resize_with(columns.len(), || new_null_array(&kind.arrow(), rows));
        for (column, values) in columns.iter_mut().zip(results) {
            column.push(cast(&values, kind)?);
        }
    }

    let joined = |arrays: Vec<ArrayRef>| Ok(Column::Plain(concat(&Vec::from_iter(arrays.iter().map(AsRef::as_ref)))?));
    columns.into_iter().map(joined).collect()
}

fn add_term(
    accumulator: &mut Accumulator,
    recipe: &Recipe,
    term: &Term,
    rows: usize,
    slices: &mut SliceReader,
) -> Result<()> {
    let weight = term.length as f64 / 1e6;
    for index in 0..term.count {
        let earlier = match term.minus {
            Some((id, length)) => Some((to_doubles(&slices.get(id)?.expand(rows)?), length)),
            None => None,
        };
        let slice = slices.get(term.first.plus(index))?;
        if let (Column::Packed(packed), None) = (&slice, &earlier)
            && let Some((offset, scale)) = linear_scale(packed)
            && (!recipe.treatment.is_precipitation || offset >= 0.0 && scale >= 0.0)
            && accumulator.try_add_codes(packed.codes.values(), offset, scale, weight)
        {
            continue;
        }

        let values = slice.expand(rows)?;
        if let Some(singles) = values.as_primitive_opt::<Float32Type>()
            && singles.null_count() == 0
            && earlier.is_none()
            && !recipe.treatment.is_precipitation
        {
            accumulator.add(singles.values(), weight);
            continue;
        }

        let mut values = to_doubles(&values);
        if let Some((earlier, length)) = earlier {
            // Means are subtracted as the totals that they stand for.
            let is_sum = recipe.treatment.aggregation == Aggregation::Sum;
            let ratio = length as f64 / term.length as f64;
            for (value, earlier) in values.iter_mut().zip(earlier) {
                *value = if is_sum { *value - earlier } else { *value + ratio * (*value - earlier) };
            }
        }
        if recipe.treatment.is_precipitation {
            values.iter_mut().for_each(|amount| *amount = if *amount < 0.0 { 0.0 } else { *amount });
        }
        accumulator.add(&values, weight);
    }
    Ok(())
}

/// The value of the code 0 and the step from one code to the next, if that is even and no value is missing.
fn linear_scale(Packed { codes, unpack }: &Packed) -> Option<(f64, f64)> {
    const MIDDLE: u16 = 1 << 15;
    let [first, middle, last] = to_doubles(&unpack(&[0, MIDDLE, u16::MAX]))[..] else { return None };
    let scale = (last - first) / f64::from(u16::MAX);
    let is_even = (first + scale * f64::from(MIDDLE) - middle).abs() <= 1e-6 * first.abs().max(last.abs());
    (is_even && codes.null_count() == 0).then_some((first, scale))
}

/// Reads each slice once, if they are asked for in order.
struct SliceReader<'a> {
    read: ReadSlices<'a>,
    /// The first slice of each unbroken run that the recipes need, and the index after its last.
    runs: BTreeMap<SliceId, usize>,
    /// The slices of the last read.
    block: (SliceId, Vec<Column>),
    /// The slice that was asked for last, which the next difference probably needs again.
    last: Option<(SliceId, Column)>,
}

impl<'a> SliceReader<'a> {
    fn new(recipes: &[Option<&Recipe>], read: ReadSlices<'a>) -> Self {
        let mut needed: Vec<_> = recipes.iter().flatten().flat_map(|recipe| recipe.slices()).collect();
        needed.sort();
        needed.dedup_by(|(next, next_count), (first, count)| {
            let continues = *next <= first.plus(*count);
            if continues {
                *count = (*count).max(next.index + *next_count - first.index);
            }
            continues
        });
        let runs = needed.into_iter().map(|(first, count)| (first, first.index + count)).collect();
        Self { read, runs, block: Default::default(), last: None }
    }

    fn get(&mut self, id: SliceId) -> Result<Column> {
        if let Some((_, column)) = self.last.as_ref().filter(|(last, _)| *last == id) {
            return Ok(column.clone());
        }
        if !(self.block.0..self.block.0.plus(self.block.1.len())).contains(&id) {
            let (first, &end) = self.runs.range(..=id).next_back().expect("the recipes need it");
            self.block = Default::default();
            self.block = (id, (self.read)(id, first.index..end)?);
        }
        let column = self.block.1[id.index - self.block.0.index].clone();
        self.last = Some((id, column.clone()));
        Ok(column)
    }
}

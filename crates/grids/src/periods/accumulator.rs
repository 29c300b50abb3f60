//! Adds up the slices of one variable in one period, for each place of a tile.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use multiversion::multiversion;

use super::{Aggregation, Statistic};

/// A missing value is NaN here.
pub(super) struct Accumulator {
    aggregation: Aggregation,
    /// The weighted sums, which for directions are of their sines. A missing value leaves NaN, unless it is skipped.
    sums: Vec<f64>,
    /// The weight of all slices so far.
    total: f64,
    /// If missing values are skipped, the weight of the others.
    totals: Option<Vec<f64>>,
    cosines: Vec<f64>,
    extremes: Vec<(Statistic, Vec<f64>)>,
    votes: Votes,
}

impl Accumulator {
    pub fn new(aggregation: Aggregation, statistics: &[Statistic], skips_missing: bool, rows: usize) -> Self {
        let statistics = match aggregation {
            Aggregation::Min => &[Statistic::Min],
            Aggregation::Max => &[Statistic::Max],
            _ => statistics,
        };
        let unbeaten = |statistic| if statistic == Statistic::Min { f64::INFINITY } else { f64::NEG_INFINITY };
        let rows_if = |wanted: Aggregation| if aggregation == wanted { rows } else { 0 };
        Self {
            aggregation,
            sums: vec![0.0; rows],
            total: 0.0,
            totals: skips_missing.then(|| vec![0.0; rows]),
            cosines: vec![0.0; rows_if(Aggregation::Direction)],
            extremes: statistics.iter().map(|&statistic| (statistic, vec![unbeaten(statistic); rows])).collect(),
            votes: Votes { runs: vec![(0.0, 0.0); rows_if(Aggregation::Mode)], ended: Default::default() },
        }
    }

    pub fn add<T: Copy + Into<f64>>(&mut self, values: &[T], weight: f64) {
        let weight = if self.aggregation == Aggregation::Sum { 1.0 } else { weight };
        for (statistic, extremes) in &mut self.extremes {
            match statistic {
                Statistic::Min => update(extremes, values, |least, value| if value < least { value } else { least }),
                Statistic::Max => update(extremes, values, |most, value| if value > most { value } else { most }),
            }
        }
        match self.aggregation {
            Aggregation::Direction => {
                let radians = || values.iter().map(|&degrees| degrees.into().to_radians());
                let cosines: Vec<_> = radians().map(f64::cos).collect();
                update(&mut self.cosines, &cosines, |sum, cosine| sum + or_zero(weight * cosine));
                return self.add_to_sums(&radians().map(f64::sin).collect::<Vec<_>>(), weight);
            }
            Aggregation::Mode => self.votes.add(values, weight),
            _ => {}
        }
        self.add_to_sums(values, weight);
    }

    /// Adds packed integers without unpacking them, if only their sum is needed. Each stands for `offset + scale * code`.
    pub fn try_add_codes(&mut self, codes: &[u16], offset: f64, scale: f64, weight: f64) -> bool {
        let weight = if self.aggregation == Aggregation::Sum { 1.0 } else { weight };
        let is_linear = matches!(self.aggregation, Aggregation::Mean | Aggregation::Sum);
        if !is_linear || !self.extremes.is_empty() {
            return false;
        }
        let [offset, scale] = [weight * offset, weight * scale];
        update(&mut self.sums, codes, |sum, code| sum + (offset + scale * code));
        self.total += weight;
        self.totals.iter_mut().flatten().for_each(|total| *total += weight);
        true
    }

    fn add_to_sums<T: Copy + Into<f64>>(&mut self, values: &[T], weight: f64) {
        self.total += weight;
        let Some(totals) = &mut self.totals else {
            return update(&mut self.sums, values, |sum, value| sum + weight * value);
        };
        update(&mut self.sums, values, |sum, value| sum + or_zero(weight * value));
        update(totals, values, |total, value| if value.is_nan() { total } else { total + weight });
    }

    /// The results as doubles, and then those of each statistic.
    pub fn finish(mut self) -> Vec<ArrayRef> {
        let total_of = |row: usize| self.totals.as_ref().map_or(self.total, |totals| totals[row]);
        let mut is_valid = match &self.totals {
            Some(totals) => BooleanBuffer::collect_bool(totals.len(), |row| totals[row] > 0.0),
            None => BooleanBuffer::new_set(self.sums.len()),
        };
        // Unlike `any`, this has no branch, and so runs on vectors.
        if self.sums.iter().fold(false, |found, sum| found | sum.is_nan()) {
            is_valid = &is_valid & &BooleanBuffer::collect_bool(self.sums.len(), |row| !self.sums[row].is_nan());
        }

        let results = match self.aggregation {
            Aggregation::Min | Aggregation::Max => None,
            Aggregation::Sum => Some(self.sums),
            Aggregation::Mode => Some(self.votes.winners()),
            Aggregation::Direction => {
                // Directions that cancel out have no mean.
                let has_mean = |row: usize| self.sums[row].hypot(self.cosines[row]) > 1e-6 * total_of(row);
                is_valid = &is_valid & &BooleanBuffer::collect_bool(self.sums.len(), has_mean);
                let degrees = |(sine, cosine): (&f64, &f64)| (sine.atan2(*cosine).to_degrees() + 360.0) % 360.0;
                Some(self.sums.iter().zip(&self.cosines).map(degrees).collect())
            }
            Aggregation::Mean | Aggregation::First => {
                match &self.totals {
                    Some(totals) => update(&mut self.sums, totals, |sum, total| sum / total),
                    None => self.sums.iter_mut().for_each(|sum| *sum /= self.total),
                }
                Some(self.sums)
            }
        };

        let nulls = Some(NullBuffer::new(is_valid)).filter(|nulls| nulls.null_count() > 0);
        let all = results.into_iter().chain(self.extremes.into_iter().map(|(_, extremes)| extremes));
        all.map(|values| Arc::new(Float64Array::new(values.into(), nulls.clone())) as ArrayRef).collect()
    }
}

#[inline(always)]
fn or_zero(value: f64) -> f64 {
    if value.is_nan() { 0.0 } else { value }
}

#[multiversion(targets("x86_64+avx512bw+avx512dq+avx512vl+bmi2", "x86_64+avx2+bmi2"))]
fn update<T: Copy + Into<f64>>(states: &mut [f64], values: &[T], change: impl Fn(f64, f64) -> f64) {
    for (state, &value) in states.iter_mut().zip(values) {
        *state = change(*state, value.into());
    }
}

/// How long each category has lasted at each place. Most places keep theirs, so only changes are looked up.
struct Votes {
    /// For each row, its latest category and the weight of that since the last change.
    runs: Vec<(f64, f64)>,
    /// The weights of the runs that have ended, by their row and the bits of their category.
    ended: foldhash::HashMap<(usize, u64), f64>,
}

impl Votes {
    fn add<T: Copy + Into<f64>>(&mut self, values: &[T], weight: f64) {
        for (row, (run, &value)) in self.runs.iter_mut().zip(values).enumerate() {
            let value = value.into();
            if value.is_nan() {
                continue;
            }
            if value != run.0 && run.1 > 0.0 {
                *self.ended.entry((row, run.0.to_bits())).or_default() += std::mem::take(&mut run.1);
            }
            *run = (value, run.1 + weight);
        }
    }

    /// Of categories that have lasted equally long, the least wins.
    fn winners(mut self) -> Vec<f64> {
        for (row, (value, weight)) in self.runs.iter_mut().enumerate() {
            *weight += self.ended.remove(&(row, value.to_bits())).unwrap_or_default();
        }
        for ((row, bits), weight) in self.ended {
            let best = &mut self.runs[row];
            if (weight, -f64::from_bits(bits)) > (best.1, -best.0) {
                *best = (f64::from_bits(bits), weight);
            }
        }
        self.runs.into_iter().map(|(value, _)| value).collect()
    }
}

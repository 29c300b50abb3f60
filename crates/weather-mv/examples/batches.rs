//! Prints the mean 2 m temperature of some files: `cargo run --example batches -- samples`.

use weather_mv::arrow_array::cast::AsArray;
use weather_mv::arrow_array::types::Float32Type;
use weather_mv::{Batches, Selection};

fn main() -> weather_mv::Result<()> {
    let mut selection = Selection::default();
    selection.variables = vec!["t2m".into()];
    let (mut sum, mut count) = (0.0, 0);
    for batch in Batches::open(std::env::args().skip(1), &selection)? {
        for kelvin in batch?["t2m"].as_primitive::<Float32Type>().iter().flatten() {
            (sum, count) = (sum + f64::from(kelvin), count + 1);
        }
    }
    println!("{:.3} K in {count} values", sum / f64::from(count));
    Ok(())
}

//! The command `map`, which draws gridded fields or rainfall stations.

use engine::Result;

use crate::flags::MapFlags;
use crate::output::stdio;
use crate::output::text::counted;
use crate::status::Status;

pub fn run(flags: &MapFlags) -> Result<Status> {
    if is_of_stations(flags) {
        draw_stations(flags)?;
        return Ok(Status::Success);
    }
    draw_field(flags)
}

/// The flags decide, and without any the folder does.
fn is_of_stations(flags: &MapFlags) -> bool {
    if flags.has_station_flags() {
        return true;
    }
    !flags.has_grid_flags() && flags.dataset.join("stations").is_dir()
}

fn draw_stations(flags: &MapFlags) -> Result<()> {
    let map = engine::draw_map(&flags.dataset, flags.year, flags.month, &flags.output)?;

    let page = flags.output.display();
    let stations = counted(map.stations as u64, "station");
    let month = format!("{}-{:02}", map.year, map.month);
    stdio::eprint_line(&format!("Wrote {page}: {stations}, {} with a value in {month}.", map.with_value));
    if map.unlocated > 0 {
        stdio::eprint_line(&format!("Left out {} without a position.", counted(map.unlocated as u64, "station")));
    }
    Ok(())
}

fn draw_field(flags: &MapFlags) -> Result<Status> {
    let choice = flags.to_field_choice()?;
    let map = engine::draw_field(&flags.dataset, flags.variable.as_deref(), &choice, &flags.output)?;

    for notice in &map.rejected {
        stdio::eprint_line(&format!("rejected {notice}"));
    }
    let page = flags.output.display();
    let fields = counted(map.fields as u64, "field");
    let points = counted(map.points as u64, "point");
    stdio::eprint_line(&format!("Wrote {page} with {fields}. It opens at {} ({points}).", map.title));
    if map.is_partial {
        stdio::eprint_line("The other fields do not fit on one page. Reach them with --variable, --time and --level.");
    }
    Ok(Status::of_finished(&map.rejected))
}

//! Tests of the way from a whole command line to the engine's settings.

use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use engine::{Area, Arrivals, Geometry, GribLayout, Load, Output, ParquetEncoding, Partitioning, RainfallKind};

use super::*;

fn load(flags: &str) -> Load {
    parse_load(split(flags)).unwrap()
}

fn usage_error(flags: &str) -> String {
    match parse_load(split(flags)) {
        Err(Error::Usage(message)) => message,
        other => panic!("{flags} gave {other:?}"),
    }
}

fn load_flags(line: &str) -> Box<LoadFlags> {
    let Command::Load(flags) = parse(split(line)).unwrap() else { panic!("{line} is no gridded load") };
    flags
}

fn runner(line: &str) -> Runner {
    let mut command = parse(split(line)).unwrap();
    command.cluster_flags().unwrap().to_runner().unwrap()
}

#[test]
fn clap_accepts_the_definitions() {
    command_tree().debug_assert();
}

#[test]
fn flags_become_a_load() {
    let load = load(
        "bq -i a.grib b.nc -o out -v t2m,u10, msl --area 59 -8 50 2 --grib-layout WIDE --nodata -9999 1e20 \
         --import-time 2020-01-31T06:00+01:00 --reload --direct_num_workers 8 --memory_limit 800M",
    );

    assert_eq!(load.inputs, ["a.grib", "b.nc"]);
    assert_eq!(load.output, Output::Folder("out".into()));
    assert_eq!(load.selection.variables, ["t2m", "u10", "msl"]);
    assert_eq!(load.selection.area, Some(Area::new(59.0, -8.0, 50.0, 2.0).unwrap()));
    assert_eq!(load.selection.grib_layout, GribLayout::Wide);
    assert_eq!(load.selection.options.nodata, Some(vec![-9999.0, 1e20]));
    assert_eq!(load.import_time.unwrap().to_string(), "2020-01-31T05:00:00Z");
    assert!(load.reload && !load.overwrite);
    assert_eq!(load.threads, NonZeroUsize::new(3));
}

#[test]
fn the_last_flag_decides_the_geometry_and_else_the_output() {
    for (flags, geometry) in [
        ("-o out", Geometry::None),
        ("-o p.d.t", Geometry::Polygon),
        ("-o p.d.t --geometry None", Geometry::None),
        ("-o out --geometry polygon --skip_creating_polygon", Geometry::Point),
        ("-o out --skip_creating_polygon --geometry polygon", Geometry::Polygon),
    ] {
        assert_eq!(load(&format!("-i in {flags}")).selection.geometry, geometry, "{flags}");
    }
}

#[test]
fn keyword_arguments_give_only_the_dates_that_flags_leave_open() {
    let kwargs = r#"{"start_date":"1999-01-01","end_date":"2020-02-29"}"#;
    let dates = load(&format!("-i in -o out --start_date 2020-01-31 --zarr_kwargs {kwargs}")).selection.dates;

    assert_eq!(dates.start.unwrap().to_string(), "2020-01-31T00:00:00Z");
    assert_eq!(dates.end.unwrap().to_string(), "2020-02-29T23:59:59.999999Z");
}

#[test]
fn none_is_an_empty_list_and_not_the_default() {
    let load = load("-i in -o d.t --project p --nodata NONE --cluster_by none --partition_by day:valid_time");
    assert_eq!(load.selection.options.nodata, Some(Vec::new()));
    assert_eq!(load.output.to_string(), "p.d.t");
    assert_eq!(load.layout.clustering, Some(Vec::new()));
    assert_eq!(load.layout.partitioning, Some(Partitioning::Day("valid_time".to_owned())));
}

#[test]
fn flags_become_a_compaction() {
    let line = "weather-mv compact out --cluster-by latitude,longitude --parquet-encoding Smallest --drop-history";
    let Command::Compact(flags) = parse(split(line)).unwrap() else { panic!("it is another command") };
    let compact = flags.to_compact();

    assert_eq!(compact.layout.partitioning, None);
    assert_eq!(compact.layout.clustering.unwrap(), ["latitude", "longitude"]);
    assert_eq!(compact.layout.parquet_encoding, Some(ParquetEncoding::Smallest));
    assert!(compact.drop_history);
}

#[test]
fn a_deletion_keeps_the_whole_day_of_a_bare_date() {
    let line = "weather-mv delete out --after 2020-01-01 --before 2020-02-01 --source a b --source c --dry-run";
    let Command::Delete(flags) = parse(split(line)).unwrap() else { panic!("it is another command") };
    let delete = flags.to_delete().unwrap();

    assert_eq!(delete.after.unwrap().to_string(), "2020-01-01T23:59:59.999999Z");
    assert_eq!(delete.before.unwrap().to_string(), "2020-02-01T00:00:00Z");
    assert_eq!(delete.sources, ["a", "b", "c"]);
    assert!(delete.dry_run);
}

#[test]
fn bad_flags_are_usage_errors_that_name_the_cause() {
    for (flags, start) in [
        ("-i in", "the following required arguments were not provided"),
        ("-i in -o out --unknown", "unexpected argument '--unknown'"),
        ("-i in -o out --nodata inf", "--nodata: \"inf\" is neither a number nor none"),
        ("-i in -o out --import_time noon", "--import_time: \"noon\" is not a date"),
        ("-i in -o out --points absent.csv", "--points absent.csv: "),
        ("-i in -o out --zarr_kwargs []", "--zarr_kwargs: expected a JSON object"),
        ("--json inspect in", "the command inspect must be the first word"),
        ("inspect in", "these are not the flags of a gridded load"),
    ] {
        let message = usage_error(flags);
        assert!(message.starts_with(start), "{flags} gave {message}");
    }
}

#[test]
fn flags_become_a_stream() {
    let flags =
        load_flags("weather-mv -i in -o out --watch --settle_time 2 --window_size 0.5 --num_shards 7 --metrics 90");
    let stream = flags.to_stream(&flags.to_load().unwrap()).unwrap();

    assert_eq!(stream.arrivals, Arrivals::Watch(Duration::from_secs(2)));
    assert_eq!(stream.window, Duration::from_secs(30));
    assert_eq!(stream.writers.get(), 7);
    assert_eq!(flags.stream.metrics.unwrap().to_string(), "127.0.0.1:90");

    let flags = load_flags("weather-mv -i in -o out --window_size 0.5");
    assert!(flags.to_stream(&flags.to_load().unwrap()).is_none());
}

#[test]
fn flags_become_a_rainfall_load() {
    let command = parse(split("weather-mv ensemble --uris in --output-table out --max-files 9 --overwrite")).unwrap();
    let Command::Ensemble(flags) = command else { panic!("it is another command") };
    let load = flags.to_load();

    assert!(matches!(load.kind, RainfallKind::Ensemble));
    assert_eq!(load.source, "in");
    assert_eq!(load.dataset, Path::new("out"));
    assert_eq!(load.max_files, NonZeroUsize::new(9));
    assert!(load.overwrite);
}

#[test]
fn plan_overrides_the_runner() {
    assert!(matches!(runner("weather-mv -i in -o out --runner DirectRunner"), Runner::Local));
    assert!(matches!(runner("weather-mv plan -i in -o out --runner slurm"), Runner::PlanOnly));
    assert!(matches!(runner("weather-mv plan stations -i in -o out"), Runner::PlanOnly));
}

#[test]
fn flags_become_the_settings_of_slurm() {
    let line = "weather-mv -i in -o out --runner slurm --slurm-option --mail-type=END --slurm_qos low \
                --shard_cores 4 --merge_memory 2G --worker_binary /opt/weather-mv";
    let Runner::Slurm(slurm) = runner(line) else { panic!("it is another runner") };

    assert_eq!(slurm.program, Path::new("/opt/weather-mv"));
    assert_eq!(slurm.options, ["--qos=low", "--mail-type=END"]);
    assert_eq!(slurm.shard.cores, NonZeroUsize::new(4));
    assert_eq!(slurm.shard.memory, None);
    assert_eq!(slurm.merge.memory.as_deref(), Some("2G"));
}

#[test]
fn beam_gets_the_flags_that_a_rainfall_load_lacks() {
    let line = "weather-mv stations -i in -o out --runner DataflowRunner --max_files 2 --project p";
    let Runner::Beam(beam) = runner(line) else { panic!("it is another runner") };

    assert_eq!(beam.runner, "DataflowRunner");
    assert_eq!(beam.options, ["--project", "p"]);
}

fn parse_load(flags: Vec<OsString>) -> engine::Result<Load> {
    match parse_words(flags)? {
        Command::Load(flags) => flags.to_load(),
        _ => Err(Error::Usage("these are not the flags of a gridded load".to_owned())),
    }
}

//! Whatever goes into the writer comes out of the `parquet` crate's reader, with true statistics.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{ArrayRef, PrimitiveArray, RecordBatch, StringArray, UInt16Array, UInt32Array, new_null_array};
use arrow_select::concat::{concat, concat_batches};
use bytes::Bytes;
use num_traits::AsPrimitive;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::{ColumnOrder, Compression, Encoding};
use parquet::file::metadata::ParquetMetaData;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use weather_mv_table::ColumnType::*;
use weather_mv_table::*;

const TYPES: [ColumnType; 12] =
    [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float32, Float64, Timestamp, Text];
/// Packed integers have the most paths through the encoder, so they are drawn most often.
const FORMS: [Form; 7] = [Form::Absent, Form::Plain, Form::Cycle, Form::Runs, Form::Packed, Form::Packed, Form::Packed];
const NULLS: [Nulls; 4] = [Nulls::None, Nulls::Scattered, Nulls::LongRuns, Nulls::All];

/// A column in the writer's form, and the numbers that its rows stand for.
struct Case {
    column: Option<Column>,
    rows: Vec<Option<f64>>,
}

/// How a batch holds its column.
#[derive(Clone, Copy, Debug)]
enum Form {
    Absent,
    Plain,
    /// A pattern that gives each value one row in turn.
    Cycle,
    /// A pattern that gives each value several rows.
    Runs,
    Packed,
}

/// Which values are NULL.
#[derive(Clone, Copy, Debug)]
enum Nulls {
    None,
    Scattered,
    LongRuns,
    All,
}

/// Describes pseudo-random codes.
#[derive(Clone, Copy, Debug)]
struct Codes {
    /// The codes differ by no more than this many bits hold.
    bits: u32,
    nulls: Nulls,
    seed: u64,
}

/// Describes a [`Case`].
#[derive(Clone, Copy, Debug)]
struct Recipe {
    form: Form,
    rows: usize,
    codes: Codes,
    /// From 0 to 3. It varies the scale of the values, and the length and repeat of a pattern.
    variant: usize,
}

/// The numbers as values of the type `kind`. Integers are truncated, and saturate at the limits of their type.
fn array(kind: ColumnType, numbers: &[Option<f64>]) -> ArrayRef {
    fn convert<T>(numbers: &[Option<f64>]) -> PrimitiveArray<T>
    where
        T: ArrowPrimitiveType,
        f64: AsPrimitive<T::Native>,
    {
        numbers.iter().map(|number| number.map(AsPrimitive::as_)).collect()
    }
    match kind {
        Int8 => Arc::new(convert::<Int8Type>(numbers)),
        Int16 => Arc::new(convert::<Int16Type>(numbers)),
        Int32 => Arc::new(convert::<Int32Type>(numbers)),
        Int64 => Arc::new(convert::<Int64Type>(numbers)),
        UInt8 => Arc::new(convert::<UInt8Type>(numbers)),
        UInt16 => Arc::new(convert::<UInt16Type>(numbers)),
        UInt32 => Arc::new(convert::<UInt32Type>(numbers)),
        UInt64 => Arc::new(convert::<UInt64Type>(numbers)),
        Float32 => Arc::new(convert::<Float32Type>(numbers)),
        Float64 => Arc::new(convert::<Float64Type>(numbers)),
        Timestamp => Arc::new(convert::<TimestampMicrosecondType>(numbers).with_timezone("UTC")),
        Date => Arc::new(convert::<arrow_array::types::Date32Type>(numbers)),
        Text => Arc::new(StringArray::from_iter(numbers.iter().map(|number| Some(format!("é{}", (*number)?))))),
        Point | Polygon => unreachable!("geometries are not made of numbers"),
    }
}

impl Codes {
    fn generate(self, count: usize) -> Vec<Option<u16>> {
        let range = 1u32 << self.bits;
        let least = (self.seed as u32 % (0x1_0001 - range)) as u16;
        let mut random = self.seed;
        let mut codes = Vec::with_capacity(count);
        for row in 0..count {
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            let is_null = match self.nulls {
                Nulls::None => false,
                Nulls::Scattered => random >> 62 == 0,
                Nulls::LongRuns => (row / 150).is_multiple_of(3),
                Nulls::All => true,
            };
            let code = least + ((random >> 30) as u32 % range) as u16;
            codes.push((!is_null).then_some(code));
        }
        codes
    }
}

impl Recipe {
    fn case(self, kind: ColumnType) -> Case {
        case(kind, self.form, self.rows, |count| self.codes.generate(count), self.variant)
    }
}

/// A case whose values come from codes. `make_codes` gives as many as it is asked for.
fn case(
    kind: ColumnType,
    form: Form,
    rows: usize,
    make_codes: impl Fn(usize) -> Vec<Option<u16>>,
    variant: usize,
) -> Case {
    let scale = match kind {
        UInt32 => 65_000.0,
        UInt64 => 2.8e14,
        _ => 0.75 - 1.5 * variant as f64,
    };
    let number_of = move |code: u16| 100.0 + scale * f64::from(code);
    let numbers_of = |codes: &[Option<u16>]| codes.iter().map(|code| code.map(number_of)).collect::<Vec<_>>();
    match form {
        Form::Absent => Case { column: None, rows: vec![None; rows] },
        Form::Plain => {
            let rows = numbers_of(&make_codes(rows));
            Case { column: Some(Column::Plain(array(kind, &rows))), rows }
        }
        Form::Cycle | Form::Runs => {
            let values = numbers_of(&make_codes(1 + variant * variant));
            let repeat = if let Form::Runs = form { 1 + 7 * variant } else { 1 };
            let rows = (0..rows).map(|row| values[row / repeat % values.len()]).collect();
            Case { column: Some(Column::Pattern(Pattern { values: array(kind, &values), repeat })), rows }
        }
        Form::Packed => {
            let codes = make_codes(rows);
            let unpack = move |codes: &[u16]| {
                let numbers: Vec<_> = codes.iter().map(|&code| Some(number_of(code))).collect();
                array(kind, &numbers)
            };
            let packed = Packed { codes: UInt16Array::from(codes.clone()), unpack: Arc::new(unpack) };
            Case { column: Some(Column::Packed(packed)), rows: numbers_of(&codes) }
        }
    }
}

fn format(kind: ColumnType) -> Format {
    let mut schema = Schema::default();
    schema.unite(&[Field::new("v", kind, Role::Variable).described("A value", "K")]).unwrap();
    Format::smallest(&schema)
}

fn write(format: &Format, cases: &[Case]) -> Bytes {
    let mut writer = Writer::new(format, Vec::new()).unwrap();
    for case in cases {
        let mut batch = Batch::new(case.rows.len());
        if let Some(column) = case.column.clone() {
            batch.defer("v".into(), move || Ok::<_, SourceError>(column.clone()));
        }
        writer.push(batch).unwrap();
    }
    writer.finish().unwrap().into()
}

fn read(file: Bytes) -> (RecordBatch, Arc<ParquetMetaData>) {
    let builder = ParquetRecordBatchReaderBuilder::try_new(file).unwrap();
    let schema = builder.schema().clone();
    let metadata = builder.metadata().clone();
    let batches: Vec<_> = builder.with_batch_size(50_000).build().unwrap().map(|batch| batch.unwrap()).collect();
    (concat_batches(&schema, &batches).unwrap(), metadata)
}

/// The least and the greatest value, found by sorting.
fn min_and_max(kind: ColumnType, rows: &[Option<f64>]) -> ArrayRef {
    let mut present: Vec<_> = rows.iter().copied().filter(Option::is_some).collect();
    match kind {
        Text => present.sort_by_cached_key(|number| number.unwrap().to_string()),
        _ => present.sort_by(|a, b| a.unwrap().total_cmp(&b.unwrap())),
    }
    if present.is_empty() {
        new_null_array(&kind.arrow(), 2)
    } else {
        array(kind, &[present[0], present[present.len() - 1]])
    }
}

fn assert_round_trip(kind: ColumnType, cases: &[Case]) -> Arc<ParquetMetaData> {
    let (batch, metadata) = read(write(&format(kind), cases));
    let rows: Vec<_> = cases.iter().flat_map(|case| case.rows.clone()).collect();
    assert!(batch.column(0) == &array(kind, &rows), "{kind} values differ");

    assert!(matches!(metadata.file_metadata().column_order(0), ColumnOrder::TYPE_DEFINED_ORDER(_)));
    let schema = batch.schema();
    let statistics = StatisticsConverter::try_new("v", &schema, metadata.file_metadata().schema_descr()).unwrap();
    let mut rest = &rows[..];
    for group in metadata.row_groups() {
        let rows = rest.split_off(..group.num_rows() as usize).unwrap();
        let min = statistics.row_group_mins([group]).unwrap();
        let max = statistics.row_group_maxes([group]).unwrap();
        assert_eq!(&concat(&[&min, &max]).unwrap(), &min_and_max(kind, rows), "{kind} statistics");
        let nulls = rows.iter().filter(|row| row.is_none()).count();
        assert_eq!(statistics.row_group_null_counts([group]).unwrap().value(0), nulls as u64);
    }
    metadata
}

fn group_sizes(metadata: &ParquetMetaData) -> Vec<i64> {
    metadata.row_groups().iter().map(|group| group.num_rows()).collect()
}

prop_compose! {
    fn any_recipe()(
        form in select(&FORMS[..]),
        rows in prop_oneof![1..20usize, 60..70usize, 1..3000usize],
        bits in 0..=16u32,
        nulls in select(&NULLS[..]),
        seed in 0..4u64,
        variant in 0..4usize,
    ) -> Recipe {
        Recipe { form, rows, codes: Codes { bits, nulls, seed }, variant }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn any_mix_of_batches(kind in select(&TYPES[..]), recipes in prop::collection::vec(any_recipe(), 1..5)) {
        let cases: Vec<_> = recipes.iter().map(|recipe| recipe.case(kind)).collect();
        assert_round_trip(kind, &cases);
    }

    #[test]
    fn taking_rows_keeps_their_values(recipe in any_recipe(), picks in prop::collection::vec(any::<u16>(), 1..50)) {
        let Case { column: Some(column), rows } = recipe.case(Float64) else { return Ok(()) };
        let indices: Vec<u32> = picks.iter().map(|&pick| u32::from(pick) % rows.len() as u32).collect();
        let taken = column.take(&UInt32Array::from(indices.clone())).unwrap().expand(indices.len()).unwrap();
        let expected: Vec<_> = indices.iter().map(|&index| rows[index as usize]).collect();
        prop_assert_eq!(taken.as_primitive::<Float64Type>().iter().collect::<Vec<_>>(), expected);
    }
}

#[test]
fn packed_integers_of_every_width_are_dictionary_indices() {
    for bits in 0..=16 {
        let codes = Codes { bits, nulls: NULLS[bits as usize % 3], seed: 7 };
        let rows = if bits < 14 { 140_001 } else { 600_003 } + bits as usize;
        let metadata =
            assert_round_trip(Float32, &[Recipe { form: Form::Packed, rows, codes, variant: 1 }.case(Float32)]);
        assert!(metadata.row_group(0).column(0).encodings_mask().is_set(Encoding::RLE_DICTIONARY), "{bits} bits");
    }
}

#[test]
fn packed_integers_are_compressed_only_where_that_pays() {
    let codec = |codes: Vec<Option<u16>>| {
        let metadata = assert_round_trip(Float32, &[case(Float32, Form::Packed, codes.len(), |_| codes.clone(), 0)]);
        metadata.row_group(0).column(0).compression()
    };
    let noise = Codes { bits: 12, nulls: Nulls::None, seed: 3 }.generate(200_000);
    let showers = noise.iter().enumerate().map(|(row, &code)| if row % 500 < 50 { code } else { noise[0] }).collect();
    assert_eq!(codec(noise), Compression::UNCOMPRESSED);
    assert!(matches!(codec(showers), Compression::ZSTD(_)));
}

#[test]
fn every_form_spans_pages_and_row_groups() {
    let codes = Codes { bits: 9, nulls: Nulls::Scattered, seed: 5 };
    let batches = [
        (Form::Plain, 150_001),
        (Form::Absent, 140_000),
        (Form::Packed, 9),
        (Form::Cycle, 400_001),
        (Form::Runs, 400_003),
        (Form::Absent, 400_000),
        (Form::Runs, 5),
    ];
    for kind in [Float64, UInt8, Text] {
        let cases = batches.map(|(form, rows)| Recipe { form, rows, codes, variant: 2 }.case(kind));
        assert_eq!(group_sizes(&assert_round_trip(kind, &cases)), [290_010, 400_001, 400_003, 400_000, 5]);
    }
}

#[test]
fn small_batches_gather_into_large_row_groups() {
    let mut cases = Vec::new();
    for seed in 0..500 {
        let codes = Codes { bits: 16, nulls: Nulls::None, seed };
        cases.push(Recipe { form: Form::Packed, rows: 2500, codes, variant: 1 }.case(Float32));
    }
    assert_eq!(group_sizes(&assert_round_trip(Float32, &cases)), [1_000_000, 250_000]);
}

#[test]
fn a_cached_pattern_serves_only_its_own_rows() {
    use Form::{Cycle, Runs};
    let format = format(Float64);
    for (rows, seed, form) in [(100, 1, Cycle), (101, 1, Cycle), (100, 2, Cycle), (100, 1, Runs), (100, 1, Cycle)] {
        let codes = Codes { bits: 16, nulls: Nulls::None, seed };
        let case = Recipe { form, rows, codes, variant: 2 }.case(Float64);
        let expected = array(Float64, &case.rows);
        let (record_batch, _) = read(write(&format, &[case]));
        assert_eq!(record_batch.column(0), &expected);
    }
}

#[test]
fn narrower_values_widen_to_the_column() {
    // The code 4 stands for 103, which every type holds exactly.
    let narrow = [(Int8, Form::Plain), (Float32, Form::Packed), (UInt16, Form::Runs)];
    let cases = narrow.map(|(kind, form)| case(kind, form, 40, |count| vec![Some(4); count], 0));
    assert_round_trip(Float64, &cases);
}

#[test]
fn a_file_without_rows_keeps_its_schema() {
    let (batch, _) = read(write(&format(Float32), &[]));
    let field = batch.schema().field(0).clone();
    assert_eq!(batch.num_rows(), 0);
    assert_eq!(field.name(), "v");
    assert_eq!(field.metadata()["units"], "K");
    assert_eq!(field.metadata()["long_name"], "A value");
}

#[test]
fn a_batch_that_does_not_fit_is_an_error() {
    let format = format(Float64);
    let failure = |key: &str, read: fn() -> std::result::Result<Column, SourceError>| {
        let mut batch = Batch::new(3);
        batch.defer(key.into(), read);
        let mut writer = Writer::new(&format, Vec::new()).unwrap();
        writer.push(batch).unwrap();
        writer.finish().unwrap_err()
    };
    assert!(matches!(failure("v", || Err("cut off".into())), Error::Source(_)));
    assert!(matches!(failure("w", || Ok(Column::double(1.0))), Error::Mismatch(_)));
    assert!(matches!(failure("v", || Ok(Column::text("a"))), Error::Mismatch(_)));
    assert!(matches!(failure("v", || Ok(Column::Plain(array(Float64, &[None])))), Error::Mismatch(_)));
}

#[test]
fn the_pages_of_a_wide_table_stay_under_a_mebibyte() {
    const ROWS: usize = 300_000;
    let mut fields = vec![Field::new("text", Text, Role::Variable)];
    fields.extend((0..100).map(|index| Field::new(format!("v{index}"), Float64, Role::Variable)));
    let mut schema = Schema::default();
    schema.unite(&fields).unwrap();

    let texts = StringArray::from_iter_values((0..ROWS).map(|row| format!("{:030}", row / 3)));
    let doubles = PrimitiveArray::<Float64Type>::from_iter_values((0..ROWS).map(|row| (row as f64).sqrt()));
    let columns = [("text".into(), Column::Plain(Arc::new(texts))), ("v0".into(), Column::Plain(Arc::new(doubles)))];
    let format = Format::new(&schema);
    let mut writer = Writer::new(&format, Vec::new()).unwrap();
    writer.push(Batch::of(ROWS, columns)).unwrap();

    use parquet::file::reader::{FileReader, SerializedFileReader};
    let file = SerializedFileReader::new(Bytes::from(writer.finish().unwrap())).unwrap();
    let group = file.get_row_group(0).unwrap();
    let pages = (0..group.num_columns()).flat_map(|column| group.get_column_page_reader(column).unwrap());
    let largest = pages.map(|page| page.unwrap().buffer().len()).max().unwrap();
    assert!((1 << 19..1 << 20).contains(&largest), "{largest}");
}

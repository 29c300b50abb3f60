//! NetCDF in all its forms: classic, 64-bit offset, CDF-5 and NetCDF-4.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow_array::types::*;
use arrow_array::{ArrayRef, ArrowPrimitiveType, PrimitiveArray, StringArray};
use hdf5_reader::storage::{DynStorage, Storage, StorageBuffer};
use hdf5_reader::{Hdf5File, OpenOptions};
use netcdf_reader::{
    NcAttrValue, NcAttribute, NcFile, NcFormat, NcGroup, NcOpenOptions, NcReadable, NcSliceInfo, NcSliceInfoElem,
    NcType, NcVariable,
};
use store::Blob;
use table::ColumnType;

use crate::archive::Member;
use crate::cf::{self, Attribute, Attributes, Dataset, Dimension, Variable};
use crate::error::content;
use crate::{Error, Result};

/// The largest chunk, unpacked. Real ones are below 100 MiB.
const MAX_CHUNK_BYTES: usize = 1 << 30;
/// Chunks that a read covers only in part are kept up to this size, for the reads that follow.
const CHUNK_CACHE_BYTES: usize = 96 << 20;
/// netCDF-C stores a variable under this prefix if it has a dimension's name and is not its coordinate.
const NOT_A_COORDINATE: &str = "_nc4_non_coord_";

struct File {
    storage: DynStorage,
    uncached: NcFile,
    cached: OnceLock<Option<NcFile>>,
    /// Only this level of the library knows the shapes of chunks.
    hdf5: OnceLock<Option<Hdf5File>>,
}

pub(crate) fn open(member: &Member) -> Result<Dataset> {
    let storage: DynStorage = Arc::new(BlobStorage(member.blob.clone()));
    let uncached = open_with_cache(&storage, 0)?;
    let file = Arc::new(File { storage, uncached, cached: OnceLock::new(), hdf5: OnceLock::new() });
    let mut dataset =
        Dataset { name: member.name.clone(), variables: Vec::new(), groups: Vec::new(), unreadable: Vec::new() };
    add_group(&file, file.uncached.root_group().map_err(failed)?, "", &[], &mut dataset)?;
    Ok(dataset)
}

fn open_with_cache(storage: &DynStorage, chunk_cache_bytes: usize) -> Result<NcFile> {
    let options = NcOpenOptions { chunk_cache_bytes, max_chunk_bytes: MAX_CHUNK_BYTES, ..NcOpenOptions::default() };
    NcFile::from_storage_with_options(storage.clone(), options).map_err(failed)
}

fn failed(error: netcdf_reader::Error) -> Error {
    content!("it is damaged, cut off or not valid NetCDF: {error}")
}

fn add_group(file: &Arc<File>, group: &NcGroup, path: &str, outer: &[Dimension], dataset: &mut Dataset) -> Result<()> {
    let own = group.dimensions.iter().map(|it| Dimension {
        name: it.name.as_str().into(),
        group: path.into(),
        size: it.size as usize,
    });
    let visible: Vec<Dimension> = own.chain(outer.iter().cloned()).collect();
    dataset.groups.push((path.into(), attributes(&group.attributes)));
    for variable in &group.variables {
        let name = variable.name.strip_prefix(NOT_A_COORDINATE).unwrap_or(&variable.name);
        let Some(kind) = column_type(&variable.dtype) else {
            dataset.unreadable.push(cf::join_path(path, name));
            continue;
        };
        let mut dimensions: Vec<_> = variable
            .dimensions
            .iter()
            .map(|used| {
                let known = visible.iter().find(|it| *it.name == used.name && it.size as u64 == used.size);
                known.cloned().unwrap_or(Dimension {
                    name: used.name.as_str().into(),
                    group: path.into(),
                    size: used.size as usize,
                })
            })
            .collect();
        // The last dimension of an array of characters runs along each text.
        if variable.dtype == NcType::Char {
            dimensions.pop();
        }
        let array = Array {
            file: file.clone(),
            path: cf::join_path(path, &variable.name),
            kind,
            shape: dimensions.iter().map(|dimension| dimension.size).collect(),
            chunk_shape: OnceLock::new(),
            texts: OnceLock::new(),
        };
        check_stored_whole(file, variable)?;
        let (attributes, data) = (attributes(&variable.attributes), Box::new(array));
        dataset.variables.push(Arc::new(Variable {
            name: name.to_owned(),
            group: path.into(),
            dimensions,
            kind,
            attributes,
            data,
        }));
    }
    group
        .groups
        .iter()
        .try_for_each(|inner| add_group(file, inner, &cf::join_path(path, &inner.name), &visible, dataset))
}

/// The library checks the records of a classic file against its size, but not the other variables.
fn check_stored_whole(file: &File, variable: &NcVariable) -> Result<()> {
    if file.uncached.as_classic().is_none() || variable.is_record_var {
        return Ok(());
    }
    let width = variable.dtype.size().unwrap_or(1) as u64;
    let end = variable.shape().into_iter().fold(width, u64::saturating_mul).saturating_add(variable.data_offset);
    match end.checked_sub(file.storage.len()) {
        Some(missing) if missing > 0 => {
            Err(content!("it is cut off, {missing} bytes before the end of {}", variable.name))
        }
        _ => Ok(()),
    }
}

fn column_type(stored: &NcType) -> Option<ColumnType> {
    Some(match stored {
        NcType::Byte => ColumnType::Int8,
        NcType::Short => ColumnType::Int16,
        NcType::Int => ColumnType::Int32,
        NcType::Int64 => ColumnType::Int64,
        NcType::UByte => ColumnType::UInt8,
        NcType::UShort => ColumnType::UInt16,
        NcType::UInt => ColumnType::UInt32,
        NcType::UInt64 => ColumnType::UInt64,
        NcType::Float => ColumnType::Float32,
        NcType::Double => ColumnType::Float64,
        NcType::Char | NcType::String => ColumnType::Text,
        NcType::Enum { base, .. } => column_type(base)?,
        _ => return None,
    })
}

fn attributes(stored: &[NcAttribute]) -> Attributes {
    fn numbers<T: ArrowPrimitiveType>(values: &[T::Native]) -> Attribute {
        Attribute::Numbers(Arc::new(PrimitiveArray::<T>::from_iter_values(values.iter().copied())))
    }
    let convert = |attribute: &NcAttribute| {
        let value = match &attribute.value {
            NcAttrValue::Chars(text) => Attribute::Text(text.clone()),
            NcAttrValue::Strings(texts) => Attribute::Text(texts.join(" ")),
            NcAttrValue::Bytes(values) => numbers::<Int8Type>(values),
            NcAttrValue::Shorts(values) => numbers::<Int16Type>(values),
            NcAttrValue::Ints(values) => numbers::<Int32Type>(values),
            NcAttrValue::Int64s(values) => numbers::<Int64Type>(values),
            NcAttrValue::UBytes(values) => numbers::<UInt8Type>(values),
            NcAttrValue::UShorts(values) => numbers::<UInt16Type>(values),
            NcAttrValue::UInts(values) => numbers::<UInt32Type>(values),
            NcAttrValue::UInt64s(values) => numbers::<UInt64Type>(values),
            NcAttrValue::Floats(values) => numbers::<Float32Type>(values),
            NcAttrValue::Doubles(values) => numbers::<Float64Type>(values),
            _ => return None,
        };
        Some((attribute.name.clone(), value))
    };
    Attributes(stored.iter().filter_map(convert).collect())
}

struct Array {
    file: Arc<File>,
    path: String,
    kind: ColumnType,
    shape: Vec<usize>,
    chunk_shape: OnceLock<Option<Vec<usize>>>,
    /// The library reads text only whole.
    texts: OnceLock<std::result::Result<ArrayRef, String>>,
}

impl cf::Data for Array {
    fn read(&self, ranges: &[Range<usize>]) -> Result<ArrayRef> {
        match self.kind {
            ColumnType::Int8 => self.read_numbers::<Int8Type>(ranges),
            ColumnType::Int16 => self.read_numbers::<Int16Type>(ranges),
            ColumnType::Int32 => self.read_numbers::<Int32Type>(ranges),
            ColumnType::Int64 => self.read_numbers::<Int64Type>(ranges),
            ColumnType::UInt8 => self.read_numbers::<UInt8Type>(ranges),
            ColumnType::UInt16 => self.read_numbers::<UInt16Type>(ranges),
            ColumnType::UInt32 => self.read_numbers::<UInt32Type>(ranges),
            ColumnType::UInt64 => self.read_numbers::<UInt64Type>(ranges),
            ColumnType::Float32 => self.read_numbers::<Float32Type>(ranges),
            ColumnType::Float64 => self.read_numbers::<Float64Type>(ranges),
            ColumnType::Text | ColumnType::Timestamp => self.read_texts(ranges),
        }
    }

    fn chunk_shape(&self) -> Option<&[usize]> {
        let find = || {
            let File { storage, uncached, hdf5, .. } = &*self.file;
            let open = || {
                Hdf5File::from_storage_with_options(storage.clone(), OpenOptions::default().with_chunk_cache_bytes(0))
            };
            let is_hdf5 = matches!(uncached.format(), NcFormat::Nc4 | NcFormat::Nc4Classic);
            let chunks = hdf5.get_or_init(|| is_hdf5.then(open)?.ok()).as_ref()?.dataset(&self.path).ok()?.chunks()?;
            Some(chunks.iter().zip(&self.shape).map(|(&length, _)| (length as usize).max(1)).collect())
        };
        self.chunk_shape.get_or_init(find).as_deref()
    }
}

impl Array {
    fn read_numbers<T: ArrowPrimitiveType<Native: NcReadable>>(&self, ranges: &[Range<usize>]) -> Result<ArrayRef> {
        let slice =
            |range: &Range<usize>| NcSliceInfoElem::Slice { start: range.start as u64, end: range.end as u64, step: 1 };
        let selection = NcSliceInfo { selections: ranges.iter().map(slice).collect() };
        let File { storage, uncached, cached, .. } = &*self.file;
        let cached = self
            .leaves_most_of_its_chunks(ranges)
            .then(|| cached.get_or_init(|| open_with_cache(storage, CHUNK_CACHE_BYTES).ok()));
        let file = cached.and_then(Option::as_ref).unwrap_or(uncached);
        let values = file.read_variable_slice::<T::Native>(&self.path, &selection).map_err(failed)?;
        let values = if values.is_standard_layout() {
            values.into_raw_vec_and_offset().0
        } else {
            values.iter().copied().collect()
        };
        Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), None)))
    }

    fn leaves_most_of_its_chunks(&self, ranges: &[Range<usize>]) -> bool {
        let wanted: usize = ranges.iter().map(Range::len).product();
        let unpacked = |chunk: &[usize]| -> usize {
            let along = |axis: usize| {
                ranges[axis].end.next_multiple_of(chunk[axis]).min(self.shape[axis])
                    - ranges[axis].start / chunk[axis] * chunk[axis]
            };
            (0..chunk.len()).map(along).product()
        };
        wanted < self.shape.iter().product()
            && cf::Data::chunk_shape(self).is_some_and(|chunk| 3 * wanted < 2 * unpacked(chunk))
    }

    fn read_texts(&self, ranges: &[Range<usize>]) -> Result<ArrayRef> {
        let read = || {
            let texts =
                self.file.uncached.read_variable_as_strings(&self.path).map_err(|error| failed(error).to_string())?;
            Ok(Arc::new(StringArray::from(texts)) as ArrayRef)
        };
        cf::cut(self.texts.get_or_init(read).as_ref().map_err(|cause| content!("{cause}"))?, &self.shape, ranges)
    }
}

struct BlobStorage(Blob);

impl Storage for BlobStorage {
    fn len(&self) -> u64 {
        self.0.size()
    }

    fn read_range(&self, offset: u64, length: usize) -> hdf5_reader::error::Result<StorageBuffer> {
        StorageBuffer::from_shared_owner(Arc::new(self.0.read(offset, length)?), 0, length)
    }
}

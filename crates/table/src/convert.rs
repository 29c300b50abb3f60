//! Casts between numeric arrays.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, PrimitiveArray};
use arrow_schema::DataType;
use num_traits::AsPrimitive;

use crate::{ColumnType, Error, Result};

/// Evaluates `$body` with `$T` as the Arrow type of a number, or else `$other`.
macro_rules! with_number_type {
    ($data_type:expr, $T:ident => $body:expr, $other:expr) => {
        with_number_type!(@match $data_type, $T, $body, $other,
            Int8 Int8Type, Int16 Int16Type, Int32 Int32Type, Int64 Int64Type,
            UInt8 UInt8Type, UInt16 UInt16Type, UInt32 UInt32Type, UInt64 UInt64Type,
            Float32 Float32Type, Float64 Float64Type)
    };
    (@match $data_type:expr, $T:ident, $body:expr, $other:expr, $($variant:ident $type:ty),*) => {
        match $data_type {
            $(DataType::$variant => {
                type $T = $type;
                $body
            })*
            _ => $other,
        }
    };
}

/// `array` as the type `kind`. Numbers convert as Rust's `as` does, so `kind` should be no narrower.
pub fn cast(array: &ArrayRef, kind: ColumnType) -> Result<ArrayRef> {
    let target = kind.arrow();
    if *array.data_type() == target {
        return Ok(array.clone());
    }
    let mismatch = || Err(Error::Mismatch(format!("{} values do not fit a column of {kind}", array.data_type())));
    with_number_type!(array.data_type(), From => {
        with_number_type!(target, To => Ok(convert::<From, To>(array.as_primitive())), mismatch())
    }, mismatch())
}

fn convert<From, To>(array: &PrimitiveArray<From>) -> ArrayRef
where
    From: ArrowPrimitiveType<Native: AsPrimitive<To::Native>>,
    To: ArrowPrimitiveType,
{
    Arc::new(array.unary::<_, To>(AsPrimitive::as_))
}

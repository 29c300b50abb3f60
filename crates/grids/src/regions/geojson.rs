//! Reads the features of GeoJSON.

use geo_types::Coord;
use geojson::{GeoJson, GeometryValue, JsonValue, Position};
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::features::{Feature, Features};
use crate::Result;
use crate::error::bad_input;
use crate::geo::Projection;

/// The top level of the file. The features stay text, so that all threads can parse them.
#[derive(Deserialize)]
struct Outline<'a> {
    #[serde(borrow)]
    features: Option<Vec<&'a RawValue>>,
    #[serde(default)]
    crs: JsonValue,
}

pub(super) fn read(bytes: &[u8]) -> Result<Features> {
    let invalid = |cause: &dyn std::fmt::Display| bad_input!("it is no GeoJSON, shapefile or GeoParquet: {cause}");
    let text = spreadsheet::decode_text(bytes).map_err(|cause| invalid(&cause))?;
    let Outline { features, crs } = serde_json::from_str(&text).map_err(|cause| invalid(&cause))?;

    let parse = |(index, feature): (usize, &&RawValue)| match serde_json::from_str(feature.get()) {
        Ok(feature) => Ok(feature_of(feature)),
        Err(cause) => Err(bad_input!("its feature {} is damaged: {cause}", index + 1)),
    };
    let features = match features {
        Some(features) => features.par_iter().enumerate().map(parse).collect::<Result<_>>()?,
        None => match serde_json::from_str(&text).map_err(|cause| invalid(&cause))? {
            GeoJson::FeatureCollection(_) => Vec::new(),
            GeoJson::Feature(feature) => vec![feature_of(feature)],
            GeoJson::Geometry(geometry) => vec![feature_of(geometry.into())],
        },
    };
    Ok(Features { definition: definition_of(&crs)?, features })
}

/// GeoJSON of 2008 may name a reference system, such as `urn:ogc:def:crs:EPSG::27700`, and GDAL still does.
fn definition_of(crs: &JsonValue) -> Result<Option<String>> {
    let name = crs["properties"]["name"].as_str().unwrap_or_default();
    if crs.is_null() || name.ends_with("CRS84") {
        return Ok(None);
    }
    let code = name.rsplit([':', '/']).next().and_then(|code| code.parse().ok()).filter(|_| name.contains("EPSG"));
    let code = code.ok_or_else(|| bad_input!("its reference system {crs} has no EPSG code"))?;
    Projection::definition_of_epsg(code).map(Some)
}

fn feature_of(source: geojson::Feature) -> Feature {
    let mut feature = Feature::default();
    let id = source.id.map(|id| ("id".to_owned(), serde_json::json!(id)));
    for (name, value) in source.properties.into_iter().flatten().chain(id) {
        let text = match value {
            JsonValue::Null => String::new(),
            JsonValue::String(text) => text,
            other => other.to_string(),
        };
        feature.properties.push((name, text));
    }
    if let Some(geometry) = source.geometry {
        add_shapes(&mut feature, geometry.value);
    }
    feature
}

fn add_shapes(feature: &mut Feature, geometry: GeometryValue) {
    let number = |position: &Position, index: usize| position.as_slice().get(index).copied().unwrap_or(f64::NAN);
    let ring_of = |ring: Vec<Position>| ring.iter().map(|it| Coord { x: number(it, 0), y: number(it, 1) }).collect();
    match geometry {
        GeometryValue::Polygon { coordinates } => feature.add_polygon(coordinates.into_iter().map(ring_of)),
        GeometryValue::MultiPolygon { coordinates } => {
            coordinates.into_iter().for_each(|rings| feature.add_polygon(rings.into_iter().map(ring_of)));
        }
        GeometryValue::GeometryCollection { geometries } => {
            geometries.into_iter().for_each(|geometry| add_shapes(feature, geometry.value));
        }
        _ => feature.has_other_shapes = true,
    }
}

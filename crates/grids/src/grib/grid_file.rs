//! The positions of an unstructured grid, from one of ICON's grid files.

use store::{Blob, Object};

use crate::archive::Member;
use crate::cf::doubles;
use crate::error::content;
use crate::geo::{Mesh, Positions};
use crate::{Result, netcdf};

/// The centres of the cells, the vertices and the middles of the edges, of which a field has one set.
const COORDINATES: [(&str, &str); 3] = [("clat", "clon"), ("vlat", "vlon"), ("elat", "elon")];

/// The mesh of the grid with this many points and this UUID, which is 0 if it is not known.
pub(super) fn read(path: &str, points: usize, uuid: u128) -> Result<Mesh> {
    let read = || {
        let dataset = netcdf::open(&Member { name: String::new(), blob: Blob::open(&Object::at(path.as_ref())?)? })?;
        let stated = dataset
            .groups
            .first()
            .map_or(String::new(), |(_, attributes)| attributes.text("uuidOfHGrid").replace('-', ""));
        if u128::from_str_radix(&stated, 16).is_ok_and(|stated| uuid != 0 && stated != uuid) {
            return Err(content!("it is for the grid {stated}, but the field is on {uuid:032x}"));
        }
        let find = |name: &str| dataset.variables.iter().find(|it| it.name == name && it.shape() == [points]);
        let pair = COORDINATES.iter().find_map(|(latitude, longitude)| Some([find(latitude)?, find(longitude)?]));
        let [latitudes, longitudes] =
            pair.ok_or_else(|| content!("it has no clat and clon of {points} points"))?.map(|variable| {
                let values = doubles(&variable.data.read(std::slice::from_ref(&(0..points)))?);
                let is_in_degrees = variable.attributes.text("units").starts_with("deg");
                Ok::<_, crate::Error>(
                    values.into_iter().map(|it| if is_in_degrees { it } else { it.to_degrees() }).collect(),
                )
            });
        Ok(Mesh::Scattered(Positions { latitudes: latitudes?, longitudes: longitudes? }))
    };
    read().map_err(|error| error.within(format_args!("the grid file {path}")))
}

//! A raster, such as one of population, that weights the cells of regions.
//!
//! Each cell of the raster is taken to spread its value evenly over its area. The weight of a region's piece of a data
//! cell is the amount that lies in that piece, which is found by scanning the raster with the pieces as regions.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use store::{Digest, FileMeta, Share};
use table::{Query, Role};

use crate::arrays::to_doubles;
use crate::error::bad_input;
use crate::geo::rings::Ring;
use crate::geo::{Mesh, overlay};
use crate::regions::{Region, Regions};
use crate::{Error, FileIndex, Input, Result, Selection};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Raster {
    pub file: FileMeta,
    content: Digest,
    /// The key of its one variable.
    variable: Arc<str>,
}

impl Raster {
    pub fn at(path: &Path) -> Result<Self> {
        let file = FileMeta::at(&std::path::absolute(path)?)?;
        let index = open(&file)?;
        let scan = index.scan(&Selection::default(), &Query::default())?;
        let fields = scan.summary().fields.iter();
        let variables: Vec<_> = fields.filter(|it| it.role == Role::Variable).map(|it| it.key.clone()).collect();
        let [variable] = &variables[..] else {
            return Err(bad_input!("it must have one variable, and has {}: {}", variables.len(), variables.join(", ")));
        };
        Ok(Self { content: index.content().digest(&file, &Share::WHOLE)?, file, variable: variable.clone() })
    }

    /// For each polygon, the points of the mesh that have a weight in it, in order and with that weight.
    pub fn weights(&self, mesh: &Mesh, polygons: &[&[Ring]]) -> Result<Vec<Vec<(usize, f64)>>> {
        let name = Arc::<str>::default();
        let mut owners = Vec::new();
        let mut pieces = Vec::new();
        for (polygon, mut own) in overlay::pieces(mesh, polygons).into_iter().enumerate() {
            own.sort_by_key(|piece| piece.overlap.point);
            for piece in own {
                owners.push((polygon, piece.overlap.point));
                pieces.push(Region { name: name.clone(), rings: piece.rings });
            }
        }

        // Whatever is wrong with the raster, the file that is being loaded is not to blame.
        let amounts = self.amounts_in(pieces);
        let amounts =
            amounts.map_err(|cause| Error::Environment(format!("the weights in {}: {cause}", self.file.uri)))?;
        let mut weights = vec![Vec::new(); polygons.len()];
        for ((polygon, point), amount) in owners.into_iter().zip(amounts).filter(|(_, amount)| *amount > 0.0) {
            match weights[polygon].last_mut() {
                Some((last, weight)) if *last == point => *weight += amount,
                _ => weights[polygon].push((point, amount)),
            }
        }
        Ok(weights)
    }

    fn amounts_in(&self, pieces: Vec<Region>) -> Result<Vec<f64>> {
        let count = pieces.len();
        if count == 0 {
            return Ok(Vec::new());
        }
        let mut regions = Regions::of(pieces);
        regions.adds_up = true;
        self.file.check_unchanged()?;
        let selection = Selection { regions: Some(regions), ..Selection::default() };
        let scan = open(&self.file)?.scan(&selection, &Query::default())?;
        if scan.summary().rows != count as u64 {
            return Err(bad_input!("it has several times or levels, and must have one"));
        }

        let batch = scan.read(0)?;
        let amounts = batch.column(&self.variable)?.ok_or_else(|| bad_input!("its variable has no positions"))?;
        let amounts = to_doubles(&amounts.expand(count)?);
        if amounts.iter().any(|&amount| amount < 0.0) {
            return Err(bad_input!("it has negative values; if those mean missing, declare that in the file"));
        }
        Ok(amounts)
    }
}

impl PartialEq for Raster {
    fn eq(&self, other: &Self) -> bool {
        self.content == other.content
    }
}

fn open(file: &FileMeta) -> Result<FileIndex> {
    FileIndex::open(&[Input { uri: &file.uri, content: &file.open()? }], &Selection::default())
}

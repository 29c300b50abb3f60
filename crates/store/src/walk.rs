//! Lists very many files, on all threads.

use std::fs;
use std::path::Path;

use rayon::prelude::*;

use crate::{AtPath, Result};

/// Folders are nested no deeper than this, which also ends a circle of links.
const MAX_DEPTH: usize = 32;

/// The relative paths of the files whose names are wanted, sorted component by component.
///
/// A folder that cannot be read is an error.
pub fn files_below(
    root: &Path,
    wants_file: &(dyn Fn(&str) -> bool + Sync),
    skips_folder: &(dyn Fn(&Path) -> bool + Sync),
) -> Result<Vec<String>> {
    Walk { root, wants_file, skips_folder }.below("")
}

struct Walk<'a> {
    root: &'a Path,
    wants_file: &'a (dyn Fn(&str) -> bool + Sync),
    skips_folder: &'a (dyn Fn(&Path) -> bool + Sync),
}

impl Walk<'_> {
    /// `prefix` is empty or ends in a slash.
    fn below(&self, prefix: &str) -> Result<Vec<String>> {
        let (folder, mut entries) = (self.root.join(prefix), Vec::new());
        if prefix.matches('/').count() > MAX_DEPTH {
            return Err(std::io::Error::other(format!("it is more than {MAX_DEPTH} folders deep"))).at(&folder);
        }
        for entry in fs::read_dir(&folder).at(&folder)? {
            let entry = entry.at(&folder)?;
            let (name, kind) = (entry.file_name(), entry.file_type().at(&folder)?);
            let name = name.to_string_lossy();
            let is_folder = kind.is_dir() || (kind.is_symlink() && entry.path().is_dir());
            // A link back to a folder above holds nothing new.
            let leads_back = || Some(folder.canonicalize().ok()?.starts_with(entry.path().canonicalize().ok()?));
            let is_wanted = match is_folder {
                true => !(self.skips_folder)(&entry.path()) && (kind.is_dir() || leads_back() == Some(false)),
                false => (self.wants_file)(&name),
            };
            if is_wanted {
                entries.push(([prefix, &name].concat(), is_folder));
            }
        }
        entries.par_sort_unstable();
        let folders = entries.par_iter().filter(|(_, is_folder)| *is_folder);
        let mut inner =
            folders.map(|(path, _)| self.below(&format!("{path}/"))).collect::<Result<Vec<_>>>()?.into_iter();
        let mut files = Vec::with_capacity(entries.len());
        for (path, is_folder) in entries {
            if is_folder { files.extend(inner.next().into_iter().flatten()) } else { files.push(path) }
        }
        Ok(files)
    }
}

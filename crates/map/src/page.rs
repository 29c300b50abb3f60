//! The one HTML file that holds a map with all that it needs.

use std::io::{self, BufWriter, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use serde::Serialize;
use serde_json::ser::Formatter;

/// Made by `scripts/make_coastline.py`, and [packed](pack) already.
const COASTLINE: &[u8] = include_bytes!("web/coastline.bin");

/// The `scripts` run after `view.js`. They read `data`, and get each of the [packed](pack) `arrays` by its index.
pub(crate) fn write(out: impl Write, data: &impl Serialize, arrays: &[Vec<u8>], scripts: &[&str]) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    out.write_all(include_bytes!("web/page.html"))?;

    let numbered = arrays.iter().enumerate().map(|(index, array)| (index.to_string(), array.as_slice()));
    for (name, array) in numbered.chain([("coastline".to_owned(), COASTLINE)]) {
        writeln!(out, "<script id=\"array-{name}\" type=\"text/plain\">{}</script>", BASE64_STANDARD.encode(array))?;
    }

    write!(out, "<script id=\"data\" type=\"application/json\">")?;
    data.serialize(&mut serde_json::Serializer::with_formatter(&mut out, InScript))?;
    writeln!(out, "</script>\n<script>\n{}\n{}</script>", include_str!("web/view.js"), scripts.join("\n"))?;
    out.flush()
}

/// Compresses numbers of 32 bits: first the lowest byte of each, then the next, and so on. `unpack` in `view.js` reads it.
pub(crate) fn pack(numbers: impl Iterator<Item = u32>) -> Vec<u8> {
    let numbers: Vec<_> = numbers.collect();
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(2));
    for byte in 0..size_of::<u32>() {
        let plane: Vec<u8> = numbers.iter().map(|number| number.to_le_bytes()[byte]).collect();
        encoder.write_all(&plane).expect("it writes to memory");
    }
    encoder.finish().expect("it writes to memory")
}

/// JSON without `<`, so that no name can end the script.
struct InScript;

impl Formatter for InScript {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        out.write_all(text.replace('<', "\\u003c").as_bytes())
    }
}

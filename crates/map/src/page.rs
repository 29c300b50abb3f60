//! The one HTML file that holds a map with all that it needs.

use std::io::{self, BufWriter, Write};

use serde::Serialize;
use serde_json::ser::Formatter;

/// `script` runs after `page.js`, which reads `coastline` and `data`.
pub(crate) fn write(out: impl Write, coastline: &str, data: &impl Serialize, script: &str) -> io::Result<()> {
    // The library follows its own script with MathJax, which is of no use here.
    let (library, mut out) = (plotly::Plot::offline_js_sources(), BufWriter::new(out));
    let library = library.split_inclusive("</script>").next().unwrap_or_default();
    writeln!(out, "{}{library}", include_str!("page.html"))?;
    writeln!(out, "<script id=\"coastline\" type=\"application/json\">{coastline}</script>")?;
    write!(out, "<script id=\"data\" type=\"application/json\">")?;
    data.serialize(&mut serde_json::Serializer::with_formatter(&mut out, InScript))?;
    writeln!(out, "</script>\n<script>\n{}{script}</script>", include_str!("page.js"))?;
    out.flush()
}

/// JSON without `<`, so that no name can end the script.
struct InScript;

impl Formatter for InScript {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        out.write_all(text.replace('<', "\\u003c").as_bytes())
    }
}

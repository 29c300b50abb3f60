//! The one HTML file that holds a map with all that it needs.

use serde::Serialize;

/// `script` runs after `page.js`, which reads `coastline` and `data`.
pub(crate) fn html(coastline: &str, data: &impl Serialize, script: &str) -> String {
    // The library follows its own script with MathJax, which is of no use here.
    let library = plotly::Plot::offline_js_sources();
    [
        include_str!("page.html"),
        library.split_inclusive("</script>").next().unwrap_or_default(),
        "\n<script id=\"coastline\" type=\"application/json\">",
        coastline,
        "</script>\n<script id=\"data\" type=\"application/json\">",
        // Without `<`, no name can end the script.
        &serde_json::to_string(data).expect("all keys are text").replace('<', "\\u003c"),
        "</script>\n<script>\n",
        include_str!("page.js"),
        script,
        "</script>\n",
    ]
    .concat()
}

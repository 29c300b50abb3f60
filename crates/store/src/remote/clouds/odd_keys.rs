//! Lets a listing go on past keys that object_store cannot spell, such as `a//b` and `a/../b`.
//!
//! One such key would fail its whole page. So it is disguised before object_store parses the reply, and restored after.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use object_store::path::Path;

/// A character for private use, with which a disguised key starts.
const MARK: char = '\u{F8FF}';

/// Whether a request can name the object with this key. object_store would drop a slash at its start.
pub(crate) fn is_valid(key: &str) -> bool {
    !key.starts_with('/') && Path::parse(key).is_ok()
}

/// The XML of a listing with its odd keys and prefixes disguised; `None` if it has none.
pub(super) fn disguise_in(xml: &str) -> Option<String> {
    let document = roxmltree::Document::parse(xml).ok()?;
    let names = document.descendants().filter(|node| matches!(node.tag_name().name(), "Key" | "Prefix" | "Name"));

    let mut disguised = String::new();
    let mut copied_to = 0;
    for text in names.filter_map(|name| name.first_child()) {
        let Some(key) = text.text().filter(|key| !is_valid(key) || key.starts_with(MARK)) else { continue };
        disguised += &xml[copied_to..text.range().start];
        disguised.push(MARK);
        BASE64_URL_SAFE_NO_PAD.encode_string(key, &mut disguised);
        copied_to = text.range().end;
    }
    (copied_to > 0).then(|| disguised + &xml[copied_to..])
}

/// The key or the prefix that a listed path stands for, without a slash at its end.
pub(crate) fn restore(path: &Path) -> String {
    let decode = |encoded| String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(encoded).ok()?).ok();
    match path.as_ref().strip_prefix(MARK).and_then(decode) {
        Some(key) => key.strip_suffix('/').unwrap_or(&key).to_owned(),
        None => path.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_keys_survive_a_listing() {
        assert_eq!(disguise_in("<R><Key>a/b</Key><Prefix>a/</Prefix><Prefix/></R>"), None);
        for (spelled, key) in [("a//b &amp; c", "a//b & c"), ("/a", "/a"), ("a/../b", "a/../b"), ("a//", "a/")] {
            let xml = disguise_in(&format!("<Key>{spelled}</Key>")).unwrap();
            let path = Path::parse(xml.strip_circumfix("<Key>", "</Key>").unwrap()).unwrap();
            assert_eq!(restore(&path), key);
        }
    }
}

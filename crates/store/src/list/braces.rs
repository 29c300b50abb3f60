//! Expands `{000..120..3}` and `{00,12}` in a URL as a shell would, because a web server cannot be listed.

use net::ErrorKind;

use crate::error::{Error, Result};
use crate::uri::is_web;

const MAX_URLS: usize = 100_000;

/// The URLs that `input` stands for, in order. Any other input stands for itself, and so do braces around anything else.
pub fn expand_braces(input: &str) -> Result<Vec<String>> {
    if !is_web(input) || !input.contains('{') {
        return Ok(vec![input.to_owned()]);
    }
    // A password may have braces too, so only what follows the host is expanded.
    let url = net::with_escaped_password(input);
    let (root, mut rest) = url.split_at(url.match_indices('/').nth(2).map_or(url.len(), |(index, _)| index));

    let mut urls = vec![root.to_owned()];
    while let Some((before, after)) = rest.split_once('{') {
        let group = after.split_once('}').and_then(|(inside, after)| Some((words_of(inside)?, after)));
        let (words, after) = group.unwrap_or_else(|| (vec!["{".to_owned()], after));
        if urls.len() * words.len() > MAX_URLS {
            let cause = net::Error::new(ErrorKind::Refused, format!("its braces give more than {MAX_URLS} URLs"));
            return Err(Error::Remote { uri: net::without_secrets(input), cause });
        }
        urls = urls.iter().flat_map(|start| words.iter().map(move |word| format!("{start}{before}{word}"))).collect();
        rest = after;
    }
    Ok(urls.into_iter().map(|start| start + rest).collect())
}

/// The words of a range or a list. It gives up on a range once that has too many.
fn words_of(inside: &str) -> Option<Vec<String>> {
    let (first, last, step) = match inside.split("..").collect::<Vec<_>>()[..] {
        [first, last] => (first, last, 1),
        [first, last, step] => (first, last, step.parse().ok().filter(|&step| step > 0)?),
        _ => {
            let is_plain = inside.chars().all(|it| it.is_ascii_alphanumeric() || ",-_.".contains(it));
            return (is_plain && inside.contains(',')).then(|| inside.split(',').map(str::to_owned).collect());
        }
    };
    let is_padded = [first, last].iter().any(|number| number.len() > 1 && number.starts_with('0'));
    let width = if is_padded { first.len().max(last.len()) } else { 0 };

    let (first, last): (u64, u64) = (first.parse().ok()?, last.parse().ok()?);
    let offsets = (0..=first.abs_diff(last)).step_by(step).take(MAX_URLS + 1);
    let numbers = offsets.map(|offset| if first <= last { first + offset } else { first - offset });
    Some(numbers.map(|number| format!("{number:0width$}")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(path: &str) -> String {
        expand_braces(&format!("https://a.org/{path}")).unwrap().join(" ").replace("https://a.org/", "")
    }

    #[test]
    fn ranges_and_lists_expand_as_in_bash() {
        assert_eq!(paths("f{000..010..3}"), "f000 f003 f006 f009");
        assert_eq!(paths("{8..10}.nc"), "8.nc 9.nc 10.nc");
        assert_eq!(paths("{10..08}"), "10 09 08");
        assert_eq!(paths("t{00,12}z?f={1..2}"), "t00z?f=1 t00z?f=2 t12z?f=1 t12z?f=2");
    }

    #[test]
    fn other_braces_stay() {
        for path in ["{a}", "{", "}{", r#"?q={"a":1,"b":2}"#, "{1..2..0}", "{a..c}"] {
            assert_eq!(paths(path), path);
        }
        assert_eq!(expand_braces("https://me:{1..2}@a.org/x").unwrap(), ["https://me:{1..2}@a.org/x"]);
    }

    #[test]
    fn too_many_are_refused_at_once() {
        assert!(expand_braces("https://a.org/{0..99999999999999}").is_err());
        assert!(expand_braces("https://a.org/{0..999}{0..999}").is_err());
    }
}

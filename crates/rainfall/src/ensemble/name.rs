//! What the name of a transcription says: `DRain_1891-1900_RainNos_Devon_B041-1.json`.

#[derive(Debug, PartialEq)]
pub(super) struct Name<'a> {
    pub year_start: i32,
    pub year_end: i32,
    pub descriptor: Option<&'a str>,
    pub section_id: &'a str,
}

impl<'a> Name<'a> {
    pub fn parse(file_name: &'a str) -> Option<Self> {
        let (years, rest) = file_name.rsplit_once('.')?.0.strip_prefix("DRain_")?.split_once('_')?;
        let (start, end) = years.split_once('-').filter(|(start, end)| is_number(start) && is_number(end))?;
        let rest = rest.strip_prefix("RainNos_").unwrap_or(rest);
        let (words, image) = rest.rsplit_once('-').filter(|(_, image)| is_number(image))?;
        let (descriptor, section_id) = match words.rsplit_once('_') {
            Some((others, last)) if is_section(last) => (others, &rest[others.len() + 1..]),
            _ => (words, image),
        };
        let descriptor = Some(descriptor).filter(|words| !words.is_empty());
        Some(Self { year_start: start.parse().ok()?, year_end: end.parse().ok()?, descriptor, section_id })
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// `B041`, `Part2` or `C-S`.
fn is_section(word: &str) -> bool {
    word.bytes().any(|byte| byte.is_ascii_digit())
        || matches!(word.as_bytes(), [from, b'-', to] if from.is_ascii_alphabetic() && to.is_ascii_alphabetic())
}

//! Formats words and numbers for people.

use indicatif::HumanCount;

/// Names and units come from files, and must not steer the terminal.
pub fn escape_control_characters(line: &str) -> String {
    let mut escaped = String::with_capacity(line.len());
    for character in line.chars() {
        if character.is_control() {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// A count with its noun, such as `1 file` or `2,500 files`.
pub fn counted(count: u64, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", HumanCount(count))
}

/// A number in few characters, such as `950` or `12.5M`.
pub fn abbreviated(number: f64) -> String {
    for (factor, suffix) in [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")] {
        if number >= factor {
            return format!("{:.1}{suffix}", number / factor);
        }
    }
    format!("{number:.0}")
}

/// Breaks a line between words so that it fits this many columns. The lines that continue it are indented further.
pub fn wrapped(line: &str, width: usize) -> Vec<String> {
    let indent = " ".repeat(line.len() - line.trim_start().len() + 6);
    let mut lines = vec![String::new()];
    for word in line.split_inclusive(' ') {
        let last = lines.last_mut().expect("there is a line");
        if last.trim().is_empty() || last.chars().count() + word.trim_end().chars().count() <= width {
            last.push_str(word);
        } else if word != " " {
            last.truncate(last.trim_end().len());
            lines.push(format!("{indent}{word}"));
        }
    }
    lines
}

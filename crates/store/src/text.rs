//! Turns the bytes of a text file into text.

use std::borrow::Cow;
use std::io;

/// UTF-8, or the encoding that a byte-order mark names.
pub fn decode_text(bytes: &[u8]) -> io::Result<Cow<'_, str>> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        _ => Err(io::Error::new(io::ErrorKind::InvalidData, "it is not UTF-8 text; save it as \"CSV UTF-8\"")),
    }
}

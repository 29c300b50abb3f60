//! Steps through JSON that is mostly indentation and repeats.
//!
//! `serde_json` reads it at a quarter of this speed and refuses the `NaN` that Python writes, so it gets only the
//! rare parts: escapes, long numbers, and values to skip.

use std::borrow::Cow;

use serde::Deserialize;

use crate::batch::{Cause, quoted};

pub(super) struct Cursor<'a> {
    text: &'a str,
    /// Always the start of a token, or the end.
    at: usize,
}

/// A stretch of tokens that has been read, and so means the same wherever its bytes come again.
#[derive(Clone, Copy)]
pub(super) struct Stretch<'a>(&'a [u8]);

impl Stretch<'_> {
    /// Matches no text.
    pub const NONE: Self = Self(&[0xff]);
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut cursor = Self { text, at: 0 };
        cursor.advance(0);
        cursor
    }

    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// Steps over a token of this length, and the space after it.
    #[inline(always)]
    pub fn advance(&mut self, length: usize) {
        self.at += length;
        while let Some(b' ' | b'\n' | b'\r' | b'\t') = self.text.as_bytes().get(self.at) {
            self.at += if self.rest().get(1..9) == Some(&[b' '; 8]) { 9 } else { 1 };
        }
    }

    /// Steps over `token` if it is next.
    #[inline(always)]
    pub fn take<const N: usize>(&mut self, token: &[u8; N]) -> bool {
        let is_next = self.rest().first_chunk() == Some(token);
        if is_next {
            self.advance(N);
        }
        is_next
    }

    #[inline(always)]
    pub fn expect(&mut self, token: &[u8; 1], wanted: &str) -> Result<(), Cause> {
        if self.take(token) { Ok(()) } else { Err(self.unexpected(wanted)) }
    }

    /// What has been read since [`rest`](Self::rest) was `earlier`.
    #[inline(always)]
    pub fn since(&self, earlier: &'a [u8]) -> Stretch<'a> {
        Stretch(&earlier[..earlier.len() - self.rest().len()])
    }

    /// Steps over the same bytes if they are next.
    #[inline(always)]
    pub fn take_again(&mut self, Stretch(bytes): Stretch) -> bool {
        let is_next = self.rest().get(..bytes.len()).is_some_and(|next| are_equal(next, bytes));
        if is_next {
            self.advance(bytes.len());
        }
        is_next
    }

    pub fn string(&mut self, wanted: &str) -> Result<Cow<'a, str>, Cause> {
        let [b'"', inside @ ..] = self.rest() else { return Err(self.unexpected(wanted)) };
        let plain =
            inside.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..b' ')).filter(|&at| inside[at] == b'"');
        let Some(length) = plain else { return self.value(wanted).map(Cow::Owned) };
        let text = &self.text[self.at + 1..][..length];
        self.advance(length + 2);
        Ok(Cow::Borrowed(text))
    }

    #[inline(always)]
    pub fn number(&mut self, wanted: &str) -> Result<f64, Cause> {
        // A leading zero is no JSON. It is what a decimal comma leaves of `0,05`.
        let (rest, has_leading_zero) = (self.rest(), matches!(self.rest(), [b'0', b'0'..=b'9', ..]));
        match cells::leading_decimal(rest) {
            Some((number, length)) if !has_leading_zero && !matches!(rest.get(length), Some(b'e' | b'E')) => {
                self.advance(length);
                Ok(number)
            }
            _ => self.value(wanted),
        }
    }

    /// Any one value, by the library.
    #[cold]
    pub fn value<T: Deserialize<'a>>(&mut self, wanted: &str) -> Result<T, Cause> {
        let mut values = serde_json::Deserializer::from_slice(self.rest()).into_iter();
        let value = values.next().and_then(Result::ok).ok_or_else(|| self.unexpected(wanted))?;
        self.advance(values.byte_offset());
        Ok(value)
    }

    #[cold]
    pub fn unexpected(&self, wanted: &str) -> Cause {
        let rest = &self.text[self.at..];
        match rest.split_inclusive([',', '\n', ']', '}']).next().filter(|_| self.at == 0 || rest.contains('}')) {
            Some(token) => format!("expected {wanted}, not {}", quoted(token.trim_end())),
            None => format!("the file is cut off where {wanted} should be"),
        }
    }

    pub fn line(&self) -> usize {
        1 + self.text.as_bytes()[..self.at].iter().filter(|&&byte| byte == b'\n').count()
    }
}

/// Compares slices of one length. A call to `memcmp` would take longer than most of them do.
#[inline(always)]
fn are_equal(ours: &[u8], theirs: &[u8]) -> bool {
    fn by_ends<const N: usize>(ours: &[u8], theirs: &[u8]) -> bool {
        (ours.first_chunk::<N>() == theirs.first_chunk()) & (ours.last_chunk::<N>() == theirs.last_chunk())
    }
    match ours.len() {
        4..8 => by_ends::<4>(ours, theirs),
        8..=16 => by_ends::<8>(ours, theirs),
        _ => ours == theirs,
    }
}

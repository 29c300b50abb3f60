//! Finds the messages of a file, and has their headers read without their values.

use std::iter::once;
use std::ops::Range;

use memchr::memmem;
use rayon::prelude::*;
use store::RangeReader;

use super::field::{GribField, Visit};
use super::header_reader::{END, HeaderReader, REMOTE_BLOCK_BYTES};
use super::{candidates, edition1, edition2, sidecar};
use crate::Result;
use crate::error::bad_input;

/// The first bytes of every message.
const START: &[u8] = b"GRIB";
/// The octet that holds the edition is the last of these.
const INDICATOR_BYTES: usize = 8;

/// Without an index, messages that are closer together than this are fetched with their values.
const CLOSE_BYTES: u64 = 32 << 10;
/// So much of such messages is fetched at a time.
const FETCHED_TOGETHER_BYTES: u64 = 4 << 20;
/// The same two sizes for a server that wants few requests.
const WEB_CLOSE_BYTES: u64 = 4 << 20;
const WEB_FETCHED_TOGETHER_BYTES: u64 = 32 << 20;
/// After two equal steps between messages, the headers of this many more are guessed to follow in the same way.
const GUESSED_MESSAGES: u64 = 32;

/// Where in `bytes` the first message starts.
pub(crate) fn find_start(bytes: &[u8]) -> Option<usize> {
    let has_edition = |start: &usize| matches!(bytes.get(start + INDICATOR_BYTES - 1), Some(1 | 2));
    memmem::find_iter(bytes, START).find(has_edition)
}

/// Passes every field of `file` to `visit`, or at least those that a load of `variables` needs if there are any.
///
/// Returns a note if part of a message follows the last whole one.
pub(super) fn scan(
    file: &RangeReader,
    archive_member: usize,
    variables: &[String],
    visit: Visit,
) -> Result<Option<&'static str>> {
    let mut reader = HeaderReader::new(file, archive_member);
    let entries = if reader.must_fetch { sidecar::entries(file) } else { Vec::new() };
    if let Some(starts) = (!variables.is_empty()).then(|| candidates::starts(file, &entries, variables)).flatten() {
        starts.into_iter().try_for_each(|start| read_message(&mut reader, start, visit).map(drop))?;
        return Ok(None);
    }

    if reader.must_fetch {
        let mut edges: Vec<_> = entries.iter().map(|entry| entry.start).filter(|&start| start < file.size()).collect();
        edges.dedup();
        edges.push(file.size());
        fetch_headers(file, &edges.array_windows().map(|&[start, end]| start..end).collect::<Vec<_>>());
    }
    let must_guess = reader.must_fetch && entries.is_empty();

    let mut offset = 0;
    let mut count = 0;
    let mut last_starts = [0; 3];
    loop {
        let start = match find_next(&mut reader, offset)? {
            Next::Message { start } => start,
            Next::EndOfFile { note } => return Ok(note),
        };
        count += 1;
        last_starts = [last_starts[1], last_starts[2], start];
        if must_guess && count >= last_starts.len() {
            fetch_guessed_headers(file, last_starts);
        }

        offset = read_message(&mut reader, start, visit)
            .map_err(|error| error.within(format_args!("GRIB message {count} at byte {start}")))?;
    }
}

/// Returns where the message ends.
fn read_message(reader: &mut HeaderReader, start: u64, visit: Visit) -> Result<u64> {
    let edition = reader.read(start, INDICATOR_BYTES)?[INDICATOR_BYTES - 1];
    match edition {
        1 => edition1::read_message(reader, start, visit),
        _ => edition2::read_message(reader, start, visit),
    }
}

/// The fields of the message that is said to take these `bytes`, if it does and is sound.
pub(super) fn fields_of_message(file: &RangeReader, bytes: Range<u64>) -> Option<Vec<GribField>> {
    let mut reader = HeaderReader::new(file, 0);
    let mut fields = Vec::new();
    if !starts_message(&mut reader, bytes.start).ok()? {
        return None;
    }
    let end = read_message(&mut reader, bytes.start, &mut |field, _| fields.push(field)).ok()?;
    (end == bytes.end).then_some(fields)
}

/// Fetches the headers and the ends of these messages side by side.
pub(super) fn fetch_headers(file: &RangeReader, messages: &[Range<u64>]) {
    let block_around = |boundary: u64| {
        let start = boundary.saturating_sub(END.len() as u64);
        start..start.saturating_add(REMOTE_BLOCK_BYTES as u64)
    };
    file.prefetch(messages.iter().flat_map(|message| [message.start, message.end]).map(block_around));

    store::on_waiting_threads(|| {
        messages.par_iter().with_max_len(1).for_each(|message| {
            // The index may be stale. If the error is the file's, the scan itself meets it again.
            let _ = fetch_by_reading(file, message.start);
        })
    });
}

/// Reading a message fetches the headers that follow a bitmap, and the padding after the message.
fn fetch_by_reading(file: &RangeReader, start: u64) -> Result<()> {
    let mut reader = HeaderReader::new(file, 0);
    if starts_message(&mut reader, start)? {
        let end = read_message(&mut reader, start, &mut |_, _| {})?;
        find_next(&mut reader, end)?;
    }
    Ok(())
}

/// Fetches what is likely to hold the next headers, judging by where the last three messages start.
fn fetch_guessed_headers(file: &RangeReader, [first, second, third]: [u64; 3]) {
    let earlier_step = second - first;
    let step = third - second;
    let (close, together) = if file.wants_few_requests() {
        (WEB_CLOSE_BYTES, WEB_FETCHED_TOGETHER_BYTES)
    } else {
        (CLOSE_BYTES, FETCHED_TOGETHER_BYTES)
    };
    if earlier_step < close && step < close {
        file.prefetch(once(third..third.next_multiple_of(together) + together));
    } else if earlier_step == step {
        let guesses = (1..=GUESSED_MESSAGES).map(|index| third + index * step);
        file.prefetch(guesses.map(|start| start - REMOTE_BLOCK_BYTES as u64..start + REMOTE_BLOCK_BYTES as u64));
    }
}

/// What follows a message.
enum Next {
    Message { start: u64 },
    EndOfFile { note: Option<&'static str> },
}

/// Skips padding and bulletin headers. The remains of a message are an error, but for two harmless endings.
fn find_next(reader: &mut HeaderReader, gap_start: u64) -> Result<Next> {
    let mut offset = gap_start;
    let mut binary_bytes = 0;
    loop {
        // Usually a message follows at once, and no whole block has to be read.
        let length = reader.block_length(offset);
        if length >= INDICATOR_BYTES && starts_message(reader, offset)? {
            return Ok(Next::Message { start: offset });
        }

        let block = reader.read(offset, length)?;
        let message_index = find_start(&block);
        let ends_file = message_index.is_none() && offset + length as u64 == reader.file_size();
        let gap = &block[..message_index.unwrap_or(length)];

        binary_bytes += gap.iter().filter(|&&byte| !is_text_or_padding(byte)).count();
        let has_end_of_message = binary_bytes >= INDICATOR_BYTES && memmem::find(gap, END).is_some();
        if has_end_of_message {
            // A file written over a longer one keeps that one's end.
            if ends_file && gap_start > 0 && !states_its_length(reader, gap_start)? {
                let note = "after its last GRIB message is the end of another, without a start";
                return Ok(Next::EndOfFile { note: Some(note) });
            }
            return Err(bad_input!("the bytes from {gap_start} on are a GRIB message whose start is damaged or lost"));
        }

        if let Some(index) = message_index {
            return Ok(Next::Message { start: offset + index as u64 });
        }
        if ends_file {
            return end_of_file(gap, offset == gap_start);
        }
        // Blocks overlap, so that no indicator is split between two.
        offset += (length - INDICATOR_BYTES + 1) as u64;
    }
}

fn starts_message(reader: &mut HeaderReader, offset: u64) -> Result<bool> {
    Ok(find_start(&reader.read(offset, INDICATOR_BYTES)?).is_some())
}

/// Whether a byte can be padding, or part of a bulletin's header or end.
fn is_text_or_padding(byte: u8) -> bool {
    matches!(byte, 0..=3 | b'\t' | b'\n' | b'\r' | b' '..=b'~')
}

/// Whether the bytes from `offset` on hold their own length where either edition has it.
fn states_its_length(reader: &mut HeaderReader, offset: u64) -> Result<bool> {
    let length = reader.file_size() - offset;
    let head = reader.read(offset, length.min(16) as usize)?;
    let in_edition1 = head.get(4..7) == Some(&length.to_be_bytes()[5..]);
    let in_edition2 = head.ends_with(&length.to_be_bytes());
    Ok(in_edition1 || in_edition2)
}

/// Judges the `tail` of a file, which holds no message and may be all that follows the last one.
fn end_of_file(tail: &[u8], is_whole_gap: bool) -> Result<Next> {
    // A download by byte range often takes one byte too many.
    if is_whole_gap && tail == &START[..1] {
        return Ok(Next::EndOfFile { note: Some("after its last GRIB message is the first byte of another") });
    }
    if (1..INDICATOR_BYTES).any(|length| ends_in_start_of_message(tail, length)) {
        return Err(bad_input!("it is cut off at the start of a GRIB message"));
    }
    Ok(Next::EndOfFile { note: None })
}

/// Whether the last `length` of `bytes` begin a message, with only padding before them.
fn ends_in_start_of_message(bytes: &[u8], length: usize) -> bool {
    let Some(start) = bytes.len().checked_sub(length) else { return false };
    let (before, message) = bytes.split_at(start);
    START.starts_with(&message[..length.min(START.len())]) && before.last().is_none_or(|&byte| byte < b' ')
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;

    use super::*;
    use crate::grib::field::GribField;
    use crate::grib::octets::from_hex;

    /// The temperature at 2 m on six points, six hours after 2020-01-01, as ecCodes 2.50 writes it in each edition.
    const EDITION1: &str = "4752494200007201000034806280ff80a70100001401010000010600000000001500000000000000 \
                            000000000000000001010204013030303100000000002000ff000003000200c3500027108000bf68 \
                            002ee003e803e8000000000000001208800500000000080020406080a00037373737";
    const EDITION2: &str = "47524942ffff000200000000000000b900000015010062000004000107e401010000000002000000 \
                            480300000000060000000006ffffffffffffffffffffffffffffff000000030000000200000000ff \
                            ffffff02faf080009896803002ebae4000b71b00000f4240000f4240000000002204000000000000 \
                            00ff800000000100000006670000000002ffffffffffff0000001505000000060000000000008005 \
                            000008000000000606ff0000000b070020406080a037373737";

    fn scanned(parts: &[&[u8]]) -> Result<(Vec<GribField>, Option<&'static str>)> {
        let file = RangeReader::from(Bytes::from(parts.concat()));
        let mut fields = Vec::new();
        let note = scan(&file, 0, &[], &mut |field, _| fields.push(field))?;
        Ok((fields, note))
    }

    #[test]
    fn messages_of_both_editions_are_found_among_bulletin_headers_and_padding() {
        let parts: [&[u8]; 4] = [b"HTXA50 ECMF 010000\r\r\n", &from_hex(EDITION1), &[0; 4093], &from_hex(EDITION2)];
        let (fields, note) = scanned(&parts).unwrap();
        assert_eq!(note, None);
        assert_eq!(fields.iter().map(|field| field.byte_range.start).collect::<Vec<_>>(), [21, 21 + 114 + 4093]);
        for field in fields {
            assert_eq!((&*field.product.column, field.product.units), ("t2m", "K"));
            assert_eq!((field.timing.time, field.timing.step), (1_577_836_800, 6 * 3600));
            assert_eq!(field.supported_grid().points(), 6);
        }
    }

    #[test]
    fn two_kinds_of_leftover_are_only_noted() {
        let message = from_hex(EDITION2);
        for (leftover, expected) in [(&message[..1], "the first byte of another"), (&message[20..], "without a start")]
        {
            let (fields, note) = scanned(&[&message, leftover]).unwrap();
            assert_eq!(fields.len(), 1);
            assert!(note.unwrap().ends_with(expected));
        }
    }

    #[test]
    fn a_message_that_is_cut_off_or_has_lost_its_start_is_an_error() {
        for message in [from_hex(EDITION1), from_hex(EDITION2)] {
            for length in 2..message.len() {
                assert!(scanned(&[&message, &message[..length]]).is_err(), "cut to {length} bytes");
            }
            assert!(scanned(&[&message, b"XRIB", &message[4..]]).is_err());
            assert!(scanned(&[&message[4..], &message]).is_err());
        }
    }
}

//! Turns a stream of bytes, however it was compressed or encoded, into an excerpt of UTF-8 text.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::Excerpt;
use super::allowance::Allowance;
use super::export::Export;
use crate::bytes::Bytes;

const SNIFFED: u64 = 8 << 10;
const READ_SIZE: usize = 64 << 10;
/// A rotated log may have been compressed again for posting; deeper nesting is no log.
const MOST_LAYERS: usize = 3;
/// No character of any encoding starts with so many zeros.
const HOLE: [u8; 4] = [0; 4];
/// A device that gives zeros without end is no log.
const LONGEST_HOLE: u64 = 64 << 30;

/// Why an input cannot be explained.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InputError {
    #[error("it is empty")]
    Empty,
    #[error("it is Cloud Logging's YAML; run `gcloud logging read` again with `--format=json`")]
    CloudLoggingYaml,
    #[error("it is {0}, not a log")]
    NotText(&'static str),
    #[error("it cannot be read: {0}")]
    Unreadable(io::Error),
}

type Stream<'a> = Box<dyn Read + 'a>;

/// A file's text as UTF-8.
pub struct Text<'a> {
    /// Its first bytes, which `whole` gives again.
    pub head: Vec<u8>,
    pub whole: Stream<'a>,
    /// The NUL bytes before it, which `copytruncate` leaves where the lines were that it moved.
    hole: u64,
}

/// Reads a text to its end in bounded memory. One that breaks off keeps what came before, with the reason.
pub fn fill(mut excerpt: Excerpt, text: Text) -> Result<Excerpt, InputError> {
    if is_cloud_logging_yaml(&text.head) {
        return Err(InputError::CloudLoggingYaml);
    }
    if text.hole > 0 {
        excerpt.remarks.push(format!(
            "starts with {} of NUL bytes, as logrotate's copytruncate leaves a file. The text after them was read. The \
             earlier lines are in the rotated copy.",
            Bytes(text.hole)
        ));
    }
    let input = BufReader::with_capacity(READ_SIZE, Retrying(text.whole));
    let ending = match Export::of(&text.head) {
        Some(export) => export.read(input, &mut excerpt),
        None => feed(input, &mut excerpt),
    };
    match ending {
        Err(error) if excerpt.is_blank() => return Err(InputError::Unreadable(error)),
        Ok(()) if excerpt.is_blank() => return Err(InputError::Empty),
        Err(error) => excerpt
            .remarks
            .push(format!("breaks off ({error}); the part before was read.")),
        Ok(()) => {}
    }
    Ok(excerpt)
}

fn feed(mut input: impl BufRead, excerpt: &mut Excerpt) -> io::Result<()> {
    loop {
        let bytes = input.fill_buf()?;
        let count = bytes.len();
        if count == 0 {
            return Ok(());
        }
        excerpt.feed(bytes);
        input.consume(count);
    }
}

/// A read that a signal cut short is made again.
struct Retrying<R>(R);

impl<R: Read> Read for Retrying<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result,
            }
        }
    }
}

/// Its entries come newest first, with their lines folded.
fn is_cloud_logging_yaml(head: &[u8]) -> bool {
    let has = |key: &str| memchr::memmem::find(head, key.as_bytes()).is_some();
    head.starts_with(b"---") && has("\ninsertId: ") && has("\nlogName: ")
}

/// A whole file, in UTF-8 or in UTF-16 as Windows saves it.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    utf16(&bytes[..bytes.len().min(SNIFFED as usize)])
        .unwrap_or(UTF_8)
        .decode(bytes)
        .0
}

pub fn open<'a>(input: impl Read + 'a) -> Result<Text<'a>, InputError> {
    let allowance = Allowance::default();
    let mut stream: Stream<'a> = Box::new(allowance.packed(input));
    for _ in 0..=MOST_LAYERS {
        let (head, whole) = peek(stream);
        stream = match head.as_slice() {
            [0x1f, 0x8b, ..] => Box::new(allowance.unpacked(MultiGzDecoder::new(whole))),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => {
                let frames = ZstdFrames {
                    source: BufReader::new(whole),
                    decoder: FrameDecoder::new(),
                };
                Box::new(allowance.unpacked(frames))
            }
            _ if head.starts_with(&HOLE) => return after_hole(whole),
            _ => return transcode(head, whole),
        };
    }
    Err(InputError::NotText("an archive of archives"))
}

fn after_hole(stream: Stream<'_>) -> Result<Text<'_>, InputError> {
    let mut input = BufReader::with_capacity(READ_SIZE, Retrying(stream));
    let (zeros, mut hole) = (vec![0; READ_SIZE], 0);
    while hole < LONGEST_HOLE {
        let bytes = input.fill_buf().map_err(InputError::Unreadable)?;
        // To compare whole buffers is much faster than to look at each byte.
        let count = if zeros.starts_with(bytes) {
            bytes.len()
        } else {
            bytes.iter().take_while(|byte| **byte == 0).count()
        };
        if count == 0 {
            break;
        }
        input.consume(count);
        hole += count as u64;
    }
    let (head, whole) = peek(Box::new(input));
    Ok(Text {
        hole,
        ..transcode(head, whole)?
    })
}

/// The first bytes, and the stream as it was: a failure while peeking is met again after those bytes.
fn peek(mut stream: Stream<'_>) -> (Vec<u8>, Stream<'_>) {
    let mut head = Vec::new();
    if let Err(error) = stream.by_ref().take(SNIFFED).read_to_end(&mut head) {
        stream = Box::new(Broken(Some(error)));
    }
    (head.clone(), Box::new(Cursor::new(head).chain(stream)))
}

struct Broken(Option<io::Error>);

impl Read for Broken {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}

fn transcode(mut head: Vec<u8>, mut whole: Stream<'_>) -> Result<Text<'_>, InputError> {
    if let Some(encoding) = utf16(&head) {
        let decoded = DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding))
            .strip_bom(true)
            .build(whole);
        (head, whole) = peek(Box::new(decoded));
    } else if let Some(kind) = binary_kind(&head) {
        return Err(InputError::NotText(kind));
    }
    Ok(Text {
        head,
        whole,
        hole: 0,
    })
}

/// By its mark, or by the zero that stands beside each ASCII character.
fn utf16(head: &[u8]) -> Option<&'static Encoding> {
    let ascii_at = |side: usize| {
        let pairs = head
            .chunks_exact(2)
            .filter(|pair| pair[1 - side] == 0 && (9..127).contains(&pair[side]));
        pairs.count() * 5 > head.len() * 2
    };
    match head {
        [0xff, 0xfe, ..] => Some(UTF_16LE),
        [0xfe, 0xff, ..] => Some(UTF_16BE),
        _ if ascii_at(0) => Some(UTF_16LE),
        _ if ascii_at(1) => Some(UTF_16BE),
        _ => None,
    }
}

fn binary_kind(head: &[u8]) -> Option<&'static str> {
    const KNOWN: [(&[u8], &str); 11] = [
        (b"\x89PNG", "a picture (paste the text itself)"),
        (b"\xff\xd8\xff", "a picture (paste the text itself)"),
        (b"%PDF", "a PDF (paste the text itself)"),
        (b"GGUF\x03\0", "a model file (give it to `whyoom fit`)"),
        (
            b"PK\x03\x04",
            "a zip archive or a spreadsheet (unpack it first, or save it as CSV)",
        ),
        (b"7z\xbc\xaf", "a 7z archive (unpack it first)"),
        (b"Rar!\x1a", "a RAR archive (unpack it first)"),
        (b"\xfd7zXZ", "an xz archive (pipe it through `xzcat`)"),
        (b"BZh91AY", "a bzip2 archive (pipe it through `bzcat`)"),
        (
            b"LPKSHHRH",
            "a binary journal (pipe it through `journalctl --file`)",
        ),
        (b"\x7fELF", "a program or core dump"),
    ];
    const TAR_MARK: std::ops::Range<usize> = 257..262;
    if let Some((_, kind)) = KNOWN.iter().find(|(magic, _)| head.starts_with(magic)) {
        return Some(kind);
    }
    if head.get(TAR_MARK) == Some(b"ustar") && head[..TAR_MARK.start].ends_with(&HOLE) {
        return Some("a tar archive (unpack it first, with `tar -xf`)");
    }
    // A crash may leave a long run of zeros in a log.
    const SHORTEST_RUN: usize = 64;
    let (mut written, mut controls) = (0, 0);
    for run in head.chunk_by(|a, b| *a == 0 && *b == 0) {
        if run.len() < SHORTEST_RUN {
            written += run.len();
            controls += run.len() * usize::from(matches!(run[0], 0..=6 | 14..=26 | 28..=31));
        }
    }
    (controls * 20 > written || written == 0 && !head.is_empty()).then_some("binary data")
}

/// Every frame of a zstd stream, as `cat a.zst b.zst` leaves them.
struct ZstdFrames<R> {
    source: R,
    decoder: FrameDecoder,
}

impl<R: BufRead> Read for ZstdFrames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.decoder.can_collect() == 0 {
            if self.decoder.is_finished() {
                if self.source.fill_buf()?.is_empty() {
                    return Ok(0);
                }
                self.decoder
                    .reset(&mut self.source)
                    .map_err(io::Error::other)?;
            }
            let one_block = BlockDecodingStrategy::UptoBlocks(1);
            self.decoder
                .decode_blocks(&mut self.source, one_block)
                .map_err(io::Error::other)?;
        }
        self.decoder.read(buffer)
    }
}

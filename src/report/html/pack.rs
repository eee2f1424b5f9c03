//! Data inside the page: JSON lines, gzipped and in base64, in blocks that the page unpacks only when it needs one.

use std::io::{self, Write};
use std::ops::Range;

use base64::Engine as _;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;

/// Large enough to compress well, and small enough to unpack between two frames.
const BLOCK_BYTES: usize = 512 << 10;

pub struct Packer<'a> {
    out: &'a mut dyn Write,
    block: Vec<u8>,
    /// The lines that the block holds, counted over all blocks.
    lines: Range<usize>,
    written: usize,
}

impl<'a> Packer<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self {
            out,
            block: Vec::new(),
            lines: 0..0,
            written: 0,
        }
    }

    /// The bytes of the file that the blocks so far take up.
    pub fn written(&self) -> usize {
        self.written
    }

    /// Returns the number of the sample's line.
    pub fn add(&mut self, sample: &impl Serialize) -> io::Result<usize> {
        let line = self.lines.end;
        serde_json::to_writer(&mut self.block, sample)?;
        self.block.push(b'\n');
        self.lines.end += 1;
        if self.block.len() >= BLOCK_BYTES {
            self.end_samples()?;
        }
        Ok(line)
    }

    pub fn finish(mut self, index: &impl Serialize) -> io::Result<()> {
        self.end_samples()?;
        serde_json::to_writer(&mut self.block, index)?;
        self.end_block(r#"id="index""#)
    }

    fn end_samples(&mut self) -> io::Result<()> {
        let Range { start, end } = self.lines;
        self.lines = end..end;
        self.end_block(&format!(r#"data-start="{start}" data-end="{end}""#))
    }

    fn end_block(&mut self, attribute: &str) -> io::Result<()> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&self.block)?;
        self.block.clear();
        let text = base64::engine::general_purpose::STANDARD.encode(encoder.finish()?);
        self.written += text.len();
        writeln!(
            self.out,
            r#"<script type="application/gzip" {attribute}>{text}</script>"#
        )
    }
}

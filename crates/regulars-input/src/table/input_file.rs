//! Opens a file, and detects its compression, encoding and format.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use tempfile::NamedTempFile;

use super::options::{ReaderWrapper, TableOptions};
use crate::{FileError, FileErrorKind};

const HEAD_BYTES: u64 = 256 << 10;

#[derive(Clone, Copy)]
pub enum FileFormat {
    Delimited,
    JsonLines,
    Spreadsheet,
    Parquet,
}

pub struct InputFile {
    pub name: String,
    pub format: FileFormat,
    /// The start of a text file, decoded.
    pub head: Vec<u8>,
    path: PathBuf,
    /// A copy of the input if it is a pipe, which can be read only once.
    _copy: Option<NamedTempFile>,
    is_gzipped: bool,
    encoding: Option<&'static Encoding>,
    wrap_reader: Option<ReaderWrapper>,
}

impl InputFile {
    pub fn open(path: &Path, options: &TableOptions) -> Result<InputFile, FileError> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "standard input".into() } else { path.display().to_string() };
        InputFile::detect_format(path, is_stdin, &name, options)
            .map_err(|kind| FileError::new(&name, kind))
    }

    fn detect_format(
        path: &Path,
        is_stdin: bool,
        name: &str,
        options: &TableOptions,
    ) -> Result<InputFile, FileErrorKind> {
        let copy = match is_stdin {
            true => Some(copy_to_temp_file(io::stdin().lock())?),
            false if path.metadata()?.is_file() => None,
            false => Some(copy_to_temp_file(File::open(path)?)?),
        };
        let path = copy.as_ref().map_or(path, NamedTempFile::path).to_owned();
        let mut magic = Vec::new();
        File::open(&path)?.take(4).read_to_end(&mut magic)?;
        let mut input_file = InputFile {
            name: name.into(),
            format: FileFormat::Delimited,
            head: Vec::new(),
            path,
            _copy: copy,
            is_gzipped: magic.starts_with(&[0x1f, 0x8b]),
            encoding: options.encoding,
            wrap_reader: options.wrap_reader,
        };
        match &magic[..] {
            b"PK\x03\x04" => input_file.format = FileFormat::Spreadsheet,
            b"PAR1" => input_file.format = FileFormat::Parquet,
            b"\xd0\xcf\x11\xe0" => return Err(FileErrorKind::UnsupportedWorkbook),
            _ => input_file.read_head()?,
        }
        Ok(input_file)
    }

    fn read_head(&mut self) -> Result<(), FileErrorKind> {
        self.wrap_decoder(self.open_raw()?).take(HEAD_BYTES).read_to_end(&mut self.head)?;
        let text = self.head.trim_ascii_start();
        if text.is_empty() {
            return Err(FileErrorKind::Empty);
        }
        if text.iter().take(64).any(|&byte| byte == 0) {
            return Err(FileErrorKind::NotText);
        }
        let content = self.content();
        if content.strip_prefix(b"[").unwrap_or(content).trim_ascii_start().starts_with(b"{") {
            self.format = FileFormat::JsonLines;
        }
        Ok(())
    }

    pub fn line_end(&self) -> u8 {
        if self.head.contains(&b'\n') { b'\n' } else { b'\r' }
    }

    /// The head, from its first line that is not blank or a comment.
    pub fn content(&self) -> &[u8] {
        let line_end = self.line_end();
        let lines = self.head.split_inclusive(|&byte| byte == line_end);
        let skipped = lines.take_while(|line| is_blank_or_comment(line)).map(<[u8]>::len).sum();
        self.head[skipped..].trim_ascii_start()
    }

    pub fn open_raw(&self) -> io::Result<File> {
        File::open(&self.path)
    }

    /// Opens the file for reading as decompressed UTF-8.
    pub fn open_text(&self) -> io::Result<impl Read + use<>> {
        let file = self.open_raw()?;
        let byte_count = file.metadata()?.len();
        Ok(self.wrap_decoder(match self.wrap_reader {
            Some(wrap_reader) => wrap_reader(file, byte_count),
            None => Box::new(file),
        }))
    }

    pub fn build_error(&self, kind: impl Into<FileErrorKind>) -> FileError {
        FileError::new(&self.name, kind)
    }

    fn wrap_decoder<R: Read + 'static>(&self, bytes: R) -> impl Read + use<R> {
        let decompressed: Box<dyn Read> =
            if self.is_gzipped { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) };
        DecodeReaderBytesBuilder::new()
            .encoding(self.encoding)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(decompressed)
    }
}

pub fn is_blank_or_comment(line: &[u8]) -> bool {
    matches!(line.trim_ascii_start(), [] | [b'#' | b'`', ..] | [b'/', b'/', ..])
}

fn copy_to_temp_file(mut pipe: impl Read) -> io::Result<NamedTempFile> {
    let mut copy = NamedTempFile::new()?;
    io::copy(&mut pipe, &mut copy)?;
    Ok(copy)
}

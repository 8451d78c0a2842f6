//! From the names on the command line to UTF-8 text.

use std::{
    fs::{self, File},
    io::{self, BufReader, Cursor, Read, Seek},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use indicatif::ProgressBar;
use walkdir::{DirEntry, WalkDir};

use crate::transfer::{Format, is_named_json, is_standard_stream};

const BUFFER_BYTES: usize = 1 << 16;
const PEEK_BYTES: u64 = 256;

pub type Text = BufReader<Box<dyn Read>>;

/// Every file to read, in order. A name that is wrong is found before anything is written.
pub fn list(named: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in named {
        let is_folder = !is_standard_stream(path)
            && fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?.is_dir();
        if is_folder { files.extend(data_files_in(path)?) } else { files.push(path.clone()) }
    }
    Ok(files)
}

fn data_files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    // DynamoDB puts `_started` and its manifests beside the data.
    let is_content = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_dynamodbs =
            ["_started", "manifest-summary.", "manifest-files."].iter().any(|own| name.starts_with(own));
        entry.depth() == 0 || !(name.starts_with('.') || is_dynamodbs)
    };
    let mut files = Vec::new();
    for entry in
        WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_content)
    {
        let path = entry?.into_path();
        if path.is_dir() {
            continue;
        }
        if is_named_json(&path) || Format::of_sheet_named(&path).is_some() {
            files.push(path);
        } else {
            eprintln!("{}: skipped, as it is not named like JSON, CSV or TSV", path.display());
        }
    }
    ensure!(!files.is_empty(), "{} holds no file that is named like JSON, CSV or TSV", folder.display());
    Ok(files)
}

pub fn name(path: &Path) -> String {
    if is_standard_stream(path) { "standard input".into() } else { path.display().to_string() }
}

pub fn parse_encoding(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .context("expected a name such as windows-1252 or shift_jis")
}

pub fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes)
        .ok()
        .context("it is not UTF-8: save the file so, or give its --encoding, such as windows-1252")
}

pub struct Input<'a> {
    pub path: &'a Path,
    encoding: Option<&'static Encoding>,
    progress: &'a ProgressBar,
    /// What can be read again from its start. A pipe cannot.
    file: Option<File>,
    /// Opened, and with nothing consumed.
    unread: Option<Text>,
}

impl<'a> Input<'a> {
    pub fn open(
        path: &'a Path,
        encoding: Option<&'static Encoding>,
        progress: &'a ProgressBar,
    ) -> Result<Self> {
        // The library would put U+FFFD for what is not UTF-8, and we would rather name the line.
        let encoding = encoding.filter(|&encoding| encoding != UTF_8);
        let mut input = Self { path, encoding, progress, file: None, unread: None };
        progress.set_message(name(path));
        progress.unset_length();
        if is_standard_stream(path) {
            input.unread = Some(input.decode(io::stdin())?);
        } else if path.is_file() {
            input.file = Some(File::open(path)?);
        } else {
            input.unread = Some(input.decode(File::open(path)?)?);
        }
        Ok(input)
    }

    /// An empty input counts too: it is what an empty table exports as.
    pub fn starts_like_json(&mut self) -> Result<bool> {
        let mut text = self.text()?;
        let mut start = Vec::new();
        text.by_ref().take(PEEK_BYTES).read_to_end(&mut start)?;
        let is_json = matches!(start.trim_ascii_start().first(), None | Some(b'{' | b'['));
        self.unread = Some(buffered(Cursor::new(start).chain(text)));
        Ok(is_json)
    }

    /// Lets [`Self::text`] be called again and again, by copying a pipe to a file without a name.
    pub fn make_rereadable(&mut self) -> Result<()> {
        if self.file.is_none() {
            let mut copy = tempfile::tempfile().context("cannot make a temporary file")?;
            io::copy(&mut self.text()?, &mut copy)?;
            (self.file, self.encoding) = (Some(copy), None);
        }
        Ok(())
    }

    /// The text from its start.
    pub fn text(&mut self) -> Result<Text> {
        if let Some(text) = self.unread.take() {
            return Ok(text);
        }
        let mut file = self.file.as_ref().expect("a pipe is read once or copied").try_clone()?;
        file.rewind()?;
        self.progress.set_length(file.metadata()?.len());
        self.decode(file)
    }

    fn decode(&self, mut bytes: impl Read + 'static) -> Result<Text> {
        self.progress.reset();
        let mut magic = Vec::new();
        bytes.by_ref().take(4).read_to_end(&mut magic)?;
        let whole = self.progress.wrap_read(Cursor::new(magic.clone()).chain(bytes));
        let unpacked: Box<dyn Read> = match magic[..] {
            [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(whole)),
            [b'P', b'K', 3, 4] => {
                bail!("it is a workbook or a zip archive: save the sheet as CSV, or unpack it")
            }
            [0x28, 0xb5, 0x2f, 0xfd] => bail!("it is compressed with zstd: pipe it through zstd -dc"),
            _ => Box::new(whole),
        };
        let text = DecodeReaderBytesBuilder::new()
            .encoding(self.encoding)
            .bom_override(true)
            .strip_bom(true)
            .utf8_passthru(true)
            .build(unpacked);
        Ok(buffered(text))
    }
}

fn buffered(text: impl Read + 'static) -> Text {
    BufReader::with_capacity(BUFFER_BYTES, Box::new(text))
}

//! Resuming the `--out` file of an earlier `detect --live`.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::records::{MAX_LINE_BYTES, detect_format, strip_line_break};
use super::{ADVICE, OutputKind, OverwriteGuard, RecordFormat, RecordKind};
use crate::console::Console;
use crate::options::Usage;

/// The end of a log that can be appended to.
struct LogEnd {
    /// The number of bytes to keep.
    length: u64,
    /// Whether the last kept line lacks its line break.
    needs_line_break: bool,
    /// Whether the bytes after `length` include a truncated line.
    has_truncated_line: bool,
}

impl OverwriteGuard<'_> {
    /// Checks the `--out` of a live run in `format`. Returns whether the run appends to an earlier log.
    ///
    /// Only the log's first and last lines are read, however long it is.
    pub fn check_live_log(&self, path: &Path, format: RecordFormat) -> Result<bool> {
        let mut appends = false;
        self.check_replacement(path, OutputKind::Records(RecordKind::Detections), || {
            appends = true;
            Ok(None)
        })?;
        if appends {
            if let Some(log_format) = detect_format(path, RecordKind::Detections) {
                ensure!(
                    log_format == format,
                    Usage(format!(
                        "{}: cannot append --format {} to a log in --format {}; {ADVICE}",
                        path.display(),
                        format.name(),
                        log_format.name()
                    ))
                );
            }
            let mut file = File::open(path).with_context(|| path.display().to_string())?;
            find_log_end(&mut file, format).with_context(|| path.display().to_string())?;
        }
        Ok(appends)
    }
}

/// Prepares the log `path` for appending, and returns whether it still has any text.
///
/// A truncated last line is removed with a warning, and the array of `coco` is reopened.
pub fn resume_log(path: &Path, format: RecordFormat, console: &Console) -> Result<bool> {
    let repair_end = || -> Result<LogEnd> {
        let mut file = File::options().read(true).write(true).open(path)?;
        let (file_length, end) = find_log_end(&mut file, format)?;
        // An intact log is not modified, as another run may be appending to it.
        if end.length < file_length {
            file.set_len(end.length)?;
        }
        if end.needs_line_break {
            file.seek(SeekFrom::End(0))?;
            file.write_all(b"\n")?;
        }
        Ok(end)
    };
    let end = repair_end().with_context(|| path.display().to_string())?;
    if end.has_truncated_line {
        console.note(format_args!("warning: {}: removed a truncated last line", path.display()));
    }
    Ok(end.length > 0)
}

/// Returns the length of `file`, and where new results go.
fn find_log_end(file: &mut File, format: RecordFormat) -> Result<(u64, LogEnd)> {
    let file_length = file.metadata()?.len();
    let mut end =
        LogEnd { length: file_length, needs_line_break: false, has_truncated_line: false };
    while end.length > 0 {
        let line = read_line_before(file, end.length)?;
        let text = strip_line_break(&line);
        let has_line_break = line.ends_with(b"\n");
        let is_coco = format == RecordFormat::DetectionCoco;
        let is_bracket = is_coco && matches!(text, b"[" | b"]" | b"[]");
        if !is_bracket && format.parse_line(&line).is_some() {
            if is_coco {
                // The next result, or the closing bracket, brings its own separator.
                let result = text.strip_suffix(b",").unwrap_or(text);
                end.length -= (line.len() - result.len()) as u64;
            } else {
                end.needs_line_break = !has_line_break;
            }
            break;
        }
        if !is_bracket && !text.trim_ascii().is_empty() {
            if has_line_break || !format.is_truncated_line(&line) {
                bail!(Usage(format!("cannot append, as its last line is not a result; {ADVICE}")));
            }
            end.has_truncated_line = true;
        }
        end.length -= line.len() as u64;
    }
    Ok((file_length, end))
}

/// Reads the line of `file` whose last byte, which may be its line break, is at `end - 1`.
fn read_line_before(file: &mut File, end: u64) -> io::Result<Vec<u8>> {
    let mut window_length = 4096;
    loop {
        let start = end.saturating_sub(window_length);
        let mut window = vec![0; (end - start) as usize];
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut window)?;
        if let Some(index) = memchr::memrchr(b'\n', &window[..window.len() - 1]) {
            return Ok(window.split_off(index + 1));
        }
        if start == 0 || window_length >= MAX_LINE_BYTES {
            return Ok(window);
        }
        window_length *= 2;
    }
}

//! Paths as text, for JSON and other formats that hold only Unicode.

use std::fmt::Write;
use std::path::{Path, PathBuf};

/// Precedes the two hexadecimal digits of an escaped byte. Unlike `%` and `\`, it is neither
/// common in file names nor a path separator.
const ESCAPE: char = char::REPLACEMENT_CHARACTER;

/// Converts `path` to text without loss. A path that is valid UTF-8 is unchanged.
///
/// In any other path, each invalid byte becomes U+FFFD followed by two uppercase hexadecimal
/// digits, so that different paths give different text. [`decode_path`] is the inverse.
pub fn encode_path(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    if let Some(text) = path.to_str() {
        return text.to_owned();
    }
    let mut text = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        for character in chunk.valid().chars() {
            if character == ESCAPE {
                push_escaped(&mut text, ESCAPE.encode_utf8(&mut [0; 4]).as_bytes());
            } else {
                text.push(character);
            }
        }
        push_escaped(&mut text, chunk.invalid());
    }
    text
}

/// Returns the path that [`encode_path`] converted to `text`.
///
/// Text that `encode_path` cannot have escaped, or that names an existing file as it is, is taken
/// literally. So is all text on systems other than Unix.
pub fn decode_path(text: &str) -> PathBuf {
    unescape(text)
        .filter(|path| encode_path(path) == text && Path::new(text).symlink_metadata().is_err())
        .unwrap_or_else(|| text.into())
}

fn push_escaped(text: &mut String, bytes: &[u8]) {
    for byte in bytes {
        write!(text, "{ESCAPE}{byte:02X}").expect("writing to a String cannot fail");
    }
}

/// Replaces each escape sequence by its byte. Returns `None` if there is none, or a malformed one.
#[cfg(unix)]
fn unescape(text: &str) -> Option<PathBuf> {
    use std::ffi::OsString;
    use std::os::unix::ffi::OsStringExt;

    let (prefix, escaped) = text.split_once(ESCAPE)?;
    let mut bytes = Vec::from(prefix);
    for part in escaped.split(ESCAPE) {
        let (digits, literal) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend_from_slice(literal.as_bytes());
    }
    Some(OsString::from_vec(bytes).into())
}

#[cfg(not(unix))]
fn unescape(_text: &str) -> Option<PathBuf> {
    None
}

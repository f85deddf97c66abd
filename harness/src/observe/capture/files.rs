//! The files behind a path: the file itself, or those in a folder or an archive.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use tracing::debug;

/// The size of the largest file that is read whole.
const MAX_BYTES: u64 = 2 << 30;
/// How many archives may lie one inside another.
const MAX_DEPTH: usize = 3;
/// What is said of a file that is packed in some other way.
const UNSUPPORTED: &str =
    "only tar archives and gzip, zstd and bzip2 files are read; unpack this one first";

/// One file that a walk came across. Its label is its path, through any archives.
pub enum FoundFile {
    /// A file that may hold objects, decompressed. `named` is true of one that the user gave by
    /// name, whatever it is called.
    Data { label: String, bytes: Vec<u8>, named: bool },
    /// A file that, by its name, holds no objects.
    Other { label: String },
    /// A file that could not be opened or unpacked.
    Unreadable { label: String, why: io::Error },
}

/// A name's last extension in lower case, leaving aside one that says how it is compressed.
fn extension(name: &str) -> String {
    let plain = [".gz", ".zst", ".bz2"].iter().fold(name, |name, end| name.trim_end_matches(end));
    plain.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).unwrap_or_default()
}

/// Whether a file's name is that of YAML or JSON.
fn holds_objects(name: &str) -> bool {
    // macOS adds a `._` twin of every file to the archives that it makes.
    let resource_fork = name.rsplit(['/', '\\']).next().is_some_and(|file| file.starts_with("._"));
    !resource_fork && matches!(&*extension(name), "yaml" | "yml" | "json" | "jsonl" | "ndjson")
}

/// Whether a file's name is that of a tar archive.
fn is_archive(name: &str) -> bool {
    matches!(&*extension(name), "tar" | "tgz" | "tzst" | "tbz2")
}

/// Hands `take` each file at or under a path, in order of name.
pub fn walk(path: &Path, take: &mut dyn FnMut(FoundFile)) {
    let named = !path.is_dir();
    for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name() {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) => {
                let label = entry.path().display().to_string();
                if !named
                    && !(entry.file_type().is_file()
                        && (holds_objects(&label) || is_archive(&label)))
                {
                    take(FoundFile::Other { label });
                } else if extension(&label) == "zip" {
                    take(FoundFile::Unreadable { label, why: io::Error::other(UNSUPPORTED) });
                } else if let Err(error) = File::open(entry.path())
                    .and_then(|mut file| read(&label, &mut file, named, 0, take))
                {
                    take(FoundFile::Unreadable { label, why: error });
                }
            }
            Err(error) => {
                let label = error.path().map(|path| path.display().to_string());
                match label {
                    Some(label)
                        if error.loop_ancestor().is_some()
                            || (!holds_objects(&label) && !Path::new(&label).is_dir()) =>
                    {
                        take(FoundFile::Other { label })
                    }
                    label => take(FoundFile::Unreadable {
                        label: label.unwrap_or_default(),
                        why: io::Error::other(error),
                    }),
                }
            }
        }
    }
}

/// The first bytes of a source, and a reader that still starts with them.
fn peek<'r>(mut source: impl Read + 'r, count: u64) -> io::Result<(Vec<u8>, Box<dyn Read + 'r>)> {
    let mut head = Vec::new();
    source.by_ref().take(count).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(io::Cursor::new(head).chain(source))))
}

/// Hands `take` a file's contents or, for a tar archive, each file in it. It goes by contents,
/// since archives are renamed and recompressed on their way to a ticket.
fn read(
    label: &str,
    source: &mut dyn Read,
    named: bool,
    depth: usize,
    take: &mut dyn FnMut(FoundFile),
) -> io::Result<()> {
    let mut source = BufReader::new(source);
    // niffler would report a failure to read as a file that is too short.
    source.fill_buf()?;
    let (source, compression) = match niffler::get_reader(Box::new(source)) {
        Ok(opened) => opened,
        // No object fits in fewer than five bytes.
        Err(niffler::Error::FileTooShort) => {
            take(FoundFile::Data { label: label.to_owned(), bytes: Vec::new(), named });
            return Ok(());
        }
        Err(niffler::Error::FeatureDisabled) => return Err(io::Error::other(UNSUPPORTED)),
        Err(niffler::Error::IOError(error)) => return Err(error),
    };
    debug!(file = label, ?compression, "opened");
    let (head, source) = peek(source, 512)?;
    if head.get(257..262) == Some(b"ustar") {
        if depth == MAX_DEPTH {
            return Err(io::Error::other(format!(
                "{label} is an archive too deep inside others; unpack it first"
            )));
        }
        let mut archive = tar::Archive::new(source);
        for entry in archive.entries()? {
            let mut entry = entry?;
            let label = format!("{label}/{}", entry.path()?.display());
            if !entry.header().entry_type().is_file() {
                continue;
            }
            if holds_objects(&label) || is_archive(&label) {
                read(&label, &mut entry, false, depth + 1, take)?;
            } else {
                take(FoundFile::Other { label });
            }
        }
        // Only at its very end does a compressed stream find out that it is damaged.
        return io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop);
    }
    let mut bytes = Vec::new();
    if source.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other("it is over 2 GiB; split it"));
    }
    take(FoundFile::Data { label: label.to_owned(), bytes, named });
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use niffler::{Format, Level};
    use rstest::rstest;

    use super::*;

    fn compress(format: Format, contents: &[u8]) -> Vec<u8> {
        let mut packed = Vec::new();
        let mut writer = niffler::get_writer(Box::new(&mut packed), format, Level::One).unwrap();
        writer.write_all(contents).unwrap();
        drop(writer);
        packed
    }

    /// What a walk finds at `start`, in a folder that holds one file: its text, or the error.
    fn walked(name: &str, contents: &[u8], start: &str) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(name), contents).unwrap();
        let mut all = Vec::new();
        walk(&folder.path().join(start), &mut |found| {
            all.push(match found {
                FoundFile::Data { bytes, .. } => String::from_utf8(bytes).unwrap(),
                FoundFile::Other { .. } => "skipped".into(),
                FoundFile::Unreadable { why, .. } => format!("unreadable: {why}"),
            })
        });
        all
    }

    #[rstest]
    #[case::gzip(Format::Gzip, "gz")]
    #[case::zstd(Format::Zstd, "zst")]
    #[case::bzip2(Format::Bzip, "bz2")]
    fn compressed_files_and_archives_are_read(#[case] format: Format, #[case] suffix: &str) {
        let members = [compress(format, b"a: 1\n"), compress(format, b"b: 2\n")].concat();
        assert_eq!(walked(&format!("all.yaml.{suffix}"), &members, ""), ["a: 1\nb: 2\n"]);
        assert_eq!(walked("renamed", &members, "renamed"), ["a: 1\nb: 2\n"]);

        let mut tar = tar::Builder::new(Vec::new());
        for (name, contents) in [("empty.yaml", ""), ("notes.txt", "text"), ("all.yaml", "a: 1\n")]
        {
            let mut header = tar::Header::new_gnu();
            header.set_size(contents.len() as u64);
            tar.append_data(&mut header, name, contents.as_bytes()).unwrap();
        }
        let archive = compress(format, &tar.into_inner().unwrap());
        let name = format!("all.tar.{suffix}");
        assert_eq!(walked(&name, &archive, ""), ["", "skipped", "a: 1\n"]);
        let cut = walked(&name, &archive[..archive.len() - 2], "");
        assert!(cut.last().unwrap().starts_with("unreadable"), "{cut:?}");
    }

    #[rstest]
    fn a_file_too_short_for_an_object_is_empty(#[values("", "{}", "null")] contents: &str) {
        assert_eq!(walked("a.json", contents.as_bytes(), ""), [""]);
    }

    #[rstest]
    #[case("a.tar.xz", b"\xFD7zXZ\0")]
    #[case("a.zip", b"PK\x03\x04\0\0")]
    fn other_formats_are_refused(#[case] name: &str, #[case] contents: &[u8]) {
        assert_eq!(walked(name, contents, name), [format!("unreadable: {UNSUPPORTED}")]);
    }
}

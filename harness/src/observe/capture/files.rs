//! The files behind a path: the file itself, or those in a folder or an archive.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read, Seek},
    path::Path,
};

use tracing::debug;

use super::{
    compression::decompress,
    layout::{FileType, begins_as_objects},
    limits::{Expansion, MAX_ARCHIVE_DEPTH, MAX_BYTES, MAX_PACKED_BYTES, OverLimit},
};

/// The size of a tar archive's blocks.
const BLOCK: usize = 512;
/// How much of a file is read to tell what it is.
const HEAD: u64 = 2048;

/// One file that a walk came across.
pub struct FoundFile {
    /// Its path, through any archives.
    pub label: String,
    /// How many archives it is inside.
    pub depth: usize,
    pub contents: Contents,
}

/// What became of a file.
pub enum Contents {
    /// It may hold objects, or is a timestamp. It has been decompressed.
    Read(Vec<u8>),
    /// It holds no objects, by its name and its first bytes.
    Skipped,
    /// It could not be opened or unpacked.
    Unreadable(io::Error),
}

/// Hands `take` each file at or under a path, in order of name.
pub fn walk(path: &Path, take: &mut dyn FnMut(FoundFile)) {
    let named = !path.is_dir();
    let is_visible = |entry: &walkdir::DirEntry| entry.depth() == 0 || entry.file_name() != ".git";
    let entries = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name();
    for entry in entries.into_iter().filter_entry(is_visible) {
        let (path, read) = match entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            // Opening a pipe that happens to lie in a folder would wait for ever.
            Ok(entry) if !named && !entry.file_type().is_file() => {
                (entry.into_path(), Ok(Some(Contents::Skipped)))
            }
            Ok(entry) => (entry.path().to_owned(), read_file(entry.path(), named, take)),
            Err(error) if error.loop_ancestor().is_some() => continue,
            Err(error) => (error.path().unwrap_or(path).to_owned(), Err(io::Error::other(error))),
        };
        if let Some(contents) = read.unwrap_or_else(|why| Some(Contents::Unreadable(why))) {
            take(FoundFile { label: label_of(&path), depth: 0, contents });
        }
    }
}

/// A path as messages have it.
pub fn label_of(path: &Path) -> String {
    path.display().to_string().replace(std::path::MAIN_SEPARATOR, "/")
}

fn read_file(
    path: &Path,
    named: bool,
    take: &mut dyn FnMut(FoundFile),
) -> io::Result<Option<Contents>> {
    let label = label_of(path);
    let file_type = if named { FileType::Data } else { FileType::of(&label) };
    if file_type == FileType::Log {
        return Ok(Some(Contents::Skipped));
    }
    let mut file = BufReader::new(File::open(path)?);
    let expansion = Expansion::of(file.get_ref().metadata()?.len());
    let mut unpacker = Unpacker { expansion: &expansion, take };
    // A zip archive has its index at the end, so one on disk is read in place.
    if is_zip(file.fill_buf()?) && path.is_file() {
        return unpacker.zip(&label, file, 0).map(|()| None);
    }
    unpacker.read(&label, file_type, &mut file, 0)
}

fn is_zip(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06")
}

/// Whether a file begins as a tar archive does. An empty one is all zeros.
fn is_tar(head: &[u8]) -> bool {
    head.get(257..262) == Some(b"ustar")
        || head.get(..BLOCK).is_some_and(|block| block.iter().all(|byte| *byte == 0))
}

/// Reads a source to its end, unless it is longer than `most`.
fn read_whole(source: impl Read, most: u64, limit: OverLimit) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = source.take(most + 1).read_to_end(&mut bytes)?;
    if length as u64 > most { Err(limit.into()) } else { Ok(bytes) }
}

/// A reader that notes whether it has come to its end.
struct EndNoted<R> {
    source: R,
    ended: bool,
}

impl<R: Read> Read for EndNoted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.ended |= count == 0 && !buffer.is_empty();
        Ok(count)
    }
}

/// Unpacks one file on disk, with the archives inside it.
struct Unpacker<'a> {
    expansion: &'a Expansion,
    take: &'a mut dyn FnMut(FoundFile),
}

impl Unpacker<'_> {
    /// Reads a file, or hands on each file in an archive and gives `None`. It goes by contents,
    /// since archives are renamed and recompressed on their way to a ticket.
    fn read(
        &mut self,
        label: &str,
        file_type: FileType,
        source: &mut dyn Read,
        depth: usize,
    ) -> io::Result<Option<Contents>> {
        let mut start = Vec::new();
        source.take(HEAD).read_to_end(&mut start)?;
        let (source, compression) = match decompress(start.chain(source)) {
            Ok(opened) => opened,
            Err(niffler::Error::FileTooShort)
                if file_type == FileType::Data
                    || (file_type == FileType::Archive && start.is_empty()) =>
            {
                return Ok(Some(Contents::Read(start.clone())));
            }
            Err(niffler::Error::FileTooShort) if file_type != FileType::Archive => {
                return Ok(Some(Contents::Skipped));
            }
            Err(error) => return Err(io::Error::other(error)),
        };
        debug!(file = label, ?compression, "opened");
        let is_compressed = compression != niffler::Format::No;
        let expansion = self.expansion;
        let mut source = if is_compressed { Box::new(expansion.meter(source)) } else { source };
        let mut head = Vec::new();
        source.by_ref().take(HEAD).read_to_end(&mut head)?;
        let source = head.chain(source);
        let packed = |source| read_whole(source, MAX_PACKED_BYTES, OverLimit::PackedSize);
        let bytes = if (is_tar(&head) || is_zip(&head)) && depth == MAX_ARCHIVE_DEPTH {
            return Err(OverLimit::ArchiveDepth.into());
        } else if is_tar(&head) {
            return self.tar(label, source, depth).map(|()| None);
        } else if is_zip(&head) {
            return self.zip(label, Cursor::new(packed(source)?), depth).map(|()| None);
        } else if file_type == FileType::Unknown && !begins_as_objects(&head) {
            return Ok(Some(Contents::Skipped));
        } else if is_compressed || depth > 0 {
            packed(source)?
        } else {
            read_whole(source, MAX_BYTES, OverLimit::Size)?
        };
        if file_type == FileType::Archive && !bytes.is_empty() && !begins_as_objects(&head) {
            return Err(io::Error::other(
                "it is not a tar or zip archive; unpack it, or download it again",
            ));
        }
        Ok(Some(Contents::Read(bytes)))
    }

    /// Hands on one file of an archive.
    fn member(&mut self, archive: &str, name: &str, source: io::Result<impl Read>, depth: usize) {
        let label = format!("{archive}/{}", name.replace('\\', "/").trim_start_matches("./"));
        let read = match FileType::of(&label) {
            FileType::Log => Ok(Some(Contents::Skipped)),
            file_type => {
                source.and_then(|mut source| self.read(&label, file_type, &mut source, depth + 1))
            }
        };
        if let Some(contents) = read.unwrap_or_else(|why| Some(Contents::Unreadable(why))) {
            (self.take)(FoundFile { label, depth: depth + 1, contents });
        }
    }

    fn tar(&mut self, label: &str, source: impl Read, depth: usize) -> io::Result<()> {
        let mut archive = tar::Archive::new(EndNoted { source, ended: false });
        for entry in archive.entries()? {
            let entry = entry?;
            if entry.header().entry_type().is_file() {
                let name = entry.path()?.display().to_string();
                self.member(label, &name, Ok(entry), depth);
            }
        }
        let mut rest = archive.into_inner();
        if rest.ended {
            return Err(io::Error::other("it was cut short; download it again"));
        }
        // Only at its very end does a compressed stream find out that it is damaged.
        io::copy(&mut rest, &mut io::sink()).map(drop)
    }

    fn zip(&mut self, label: &str, source: impl Read + Seek, depth: usize) -> io::Result<()> {
        let mut archive = zip::ZipArchive::new(source)?;
        let expansion = self.expansion;
        for index in 0..archive.len() {
            let entry = archive.by_index_raw(index)?;
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            let is_file = entry.is_file();
            drop(entry);
            if is_file {
                let source = archive.by_index(index).map(|entry| expansion.meter(entry));
                self.member(label, &name, source.map_err(Into::into), depth);
            }
        }
        Ok(())
    }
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
            all.push(match found.contents {
                Contents::Read(bytes) => String::from_utf8(bytes).unwrap(),
                Contents::Skipped => "skipped".into(),
                Contents::Unreadable(why) => format!("unreadable: {why}"),
            })
        });
        all
    }

    #[rstest]
    #[case::gzip(Format::Gzip, "gz")]
    #[case::zstd(Format::Zstd, "zst")]
    #[case::bzip2(Format::Bzip, "bz2")]
    #[case::xz(Format::Lzma, "XZ")]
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

    #[test]
    fn a_zip_archive_is_read_by_itself_and_inside_another() {
        let zip = |name: &str, contents: &[u8]| {
            let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
            zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
            zip.write_all(contents).unwrap();
            zip.finish().unwrap().into_inner()
        };
        let inner = zip("a/all.yaml", b"a: 1\n");
        assert_eq!(walked("a.zip", &inner, "a.zip"), ["a: 1\n"]);
        assert_eq!(walked("a.zip", &zip("b.zip", &inner), ""), ["a: 1\n"]);
        assert!(walked("a.zip", &inner[..inner.len() - 30], "")[0].starts_with("unreadable"));
    }

    #[rstest]
    #[case("co.txt", "$ oc get co -o yaml\napiVersion: v1\n", true)]
    #[case("clusteroperators", "{\n    \"apiVersion\": \"v1\",", true)]
    #[case("co.txt", "NAME   VERSION\ndns    4.19.5\n", false)]
    #[case("current.log", "apiVersion: v1\nkind: Node\n", false)]
    fn a_file_of_another_name_is_read_if_it_begins_as_objects_do(
        #[case] name: &str,
        #[case] text: &str,
        #[case] read: bool,
    ) {
        assert_eq!(walked(name, text.as_bytes(), ""), [if read { text } else { "skipped" }]);
    }
}

//! The files behind a path: the file itself, or those in a folder or an archive.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

const MAX_BYTES: u64 = 2 << 30;
const MAX_DEPTH: usize = 3;
pub const GZIP: &[u8] = &[0x1F, 0x8B];

pub enum Found {
    /// `named` is true of a file that the user gave by name, whatever it is called.
    Data {
        label: String,
        bytes: Vec<u8>,
        named: bool,
    },
    /// Not a file that could hold objects.
    Other,
    Unreadable {
        label: String,
        why: String,
    },
}

fn extension(name: &str) -> String {
    name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).unwrap_or_default()
}

fn holds_objects(name: &str) -> bool {
    // macOS adds a `._` twin of every file to the archives that it makes.
    let resource_fork = name.rsplit(['/', '\\']).next().is_some_and(|file| file.starts_with("._"));
    !resource_fork
        && matches!(
            &*extension(name.trim_end_matches(".gz")),
            "yaml" | "yml" | "json" | "jsonl" | "ndjson"
        )
}

fn is_archive(name: &str) -> bool {
    matches!(&*extension(name.trim_end_matches(".gz")), "tar" | "tgz")
}

pub fn walk(path: &Path, take: &mut dyn FnMut(Found)) {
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
                    take(Found::Other);
                } else if let Err(error) = File::open(entry.path())
                    .and_then(|mut file| read(&label, &mut file, named, 0, take))
                {
                    take(Found::Unreadable { label, why: error.to_string() });
                }
            }
            Err(error) => match error.path().map(|path| path.display().to_string()) {
                Some(label)
                    if error.loop_ancestor().is_some()
                        || (!holds_objects(&label) && !Path::new(&label).is_dir()) =>
                {
                    take(Found::Other)
                }
                label => take(Found::Unreadable {
                    label: label.unwrap_or_default(),
                    why: error.to_string(),
                }),
            },
        }
    }
}

/// Looks at the first bytes, since archives are renamed and recompressed on their way to a ticket.
fn peek<'r>(source: impl Read + 'r, count: u64) -> io::Result<(Vec<u8>, Box<dyn Read + 'r>)> {
    let mut source = source;
    let mut head = Vec::new();
    source.by_ref().take(count).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(io::Cursor::new(head).chain(source))))
}

fn read(
    label: &str,
    source: &mut dyn Read,
    named: bool,
    depth: usize,
    take: &mut dyn FnMut(Found),
) -> io::Result<()> {
    let (head, source) = peek(source, 6)?;
    if [&b"\xFD7zXZ"[..], b"PK\x03\x04", b"BZh9", b"\x28\xB5\x2F\xFD"]
        .iter()
        .any(|magic| head.starts_with(magic))
    {
        return Err(io::Error::other(
            "only .tar and .tar.gz archives are read; unpack this one first",
        ));
    }
    let source = if head.starts_with(GZIP) {
        Box::new(flate2::read::MultiGzDecoder::new(source))
    } else {
        source
    };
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
            match entry.header().entry_type().is_file() {
                true if holds_objects(&label) || is_archive(&label) => {
                    read(&label, &mut entry, false, depth + 1, take)?
                }
                true => take(Found::Other),
                false => {}
            }
        }
        // Only at its very end does gzip find out that it is damaged.
        return io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop);
    }
    let mut bytes = Vec::new();
    if source.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other("it is over 2 GiB; split it"));
    }
    take(Found::Data { label: label.to_owned(), bytes, named });
    Ok(())
}

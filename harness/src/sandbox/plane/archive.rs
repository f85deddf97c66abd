//! Takes programs out of a conda package.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, ensure};

/// Writes these programs from the package's `bin` to `folder`.
///
/// A `.tar.bz2` package holds the files itself. A `.conda` package is a zip file with a `.tar.zst`.
pub fn extract_programs(package: &Path, programs: &[&str], folder: &Path) -> Result<()> {
    let file = File::open(package)?;
    if package.extension().is_some_and(|extension| extension == "bz2") {
        return extract_from_tar(file, programs, folder);
    }
    let mut zip = zip::ZipArchive::new(file)?;
    let payload = zip.file_names_raw().position(|name| name.starts_with(b"pkg-"));
    let payload = payload.context("it holds no files")?;
    extract_from_tar(zip.by_index(payload)?, programs, folder)
}

/// The same for a compressed tar file.
fn extract_from_tar(compressed: impl Read, programs: &[&str], folder: &Path) -> Result<()> {
    let (reader, _) = niffler::get_reader(Box::new(compressed))?;
    for entry in tar::Archive::new(reader).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        if let Some(name) = programs.iter().find(|name| path == Path::new("bin").join(name)) {
            entry.unpack(folder.join(name))?;
        }
    }
    for name in programs {
        ensure!(folder.join(name).is_file(), "it holds no bin/{name}");
    }
    Ok(())
}

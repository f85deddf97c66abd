//! Opens a file that may be compressed.

use std::io::Read;

use liblzma::read::XzDecoder;
use niffler::{Error, Format, send};

/// All that a source holds once it is decompressed, and how it was compressed.
pub fn decompress<'a>(source: impl Read + 'a) -> Result<(Box<dyn Read + 'a>, Format), Error> {
    match niffler::sniff(Box::new(source))? {
        // niffler would stop without a word after the first of several xz streams.
        (source, Format::Lzma) => {
            Ok((Box::new(XzDecoder::new_multi_decoder(source)), Format::Lzma))
        }
        (source, _) => niffler::get_reader(source),
    }
}

/// [`decompress`], for a file that several threads take turns to read.
pub fn decompress_file(
    file: impl Read + Send + 'static,
) -> Result<(Box<dyn Read + Send>, send::compression::Format), Error> {
    match send::sniff(Box::new(file))? {
        (file, xz @ send::compression::Format::Lzma) => {
            Ok((Box::new(XzDecoder::new_multi_decoder(file)), xz))
        }
        (file, _) => send::get_reader(file),
    }
}

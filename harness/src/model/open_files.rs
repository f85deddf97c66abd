//! The limit on this process's open files. Each watch is a connection, and so takes one.

use std::{error::Error, io};

/// Raises the soft limit towards the hard one. It is usually 1024, which some thirty hosted clusters
/// use up.
pub fn raise_limit() {
    // Some programs that a step may run go through every possible descriptor as they start.
    const MOST: u64 = 1 << 18;
    let limit = rlimit::increase_nofile_limit(MOST);
    tracing::debug!(?limit, "the limit on open files");
}

/// Whether a request failed because this machine could not open another connection.
pub fn ran_out(error: &(dyn Error + 'static)) -> bool {
    // ENFILE and EMFILE, which are the same on Linux and macOS.
    let is_limit = |error: &io::Error| cfg!(unix) && matches!(error.raw_os_error(), Some(23 | 24));
    let causes = std::iter::successors(Some(error), |&error| error.source());
    causes.filter_map(|cause| cause.downcast_ref()).any(is_limit)
        // A lookup of a name that cannot open its socket says only that the name is unknown.
        || std::fs::File::open("/dev/null").is_err_and(|error| is_limit(&error))
}

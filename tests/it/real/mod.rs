//! Runs on a cluster that is somebody's, for hours, over a bad connection.

mod batch;
mod connections;
mod crds;
mod gaps;
mod harm;
mod journal;
mod load;
mod proxy;
mod readiness;
mod safety;
mod seeded;
mod site;
mod stored;
mod unseen;
mod watch;

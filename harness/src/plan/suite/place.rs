//! Where in the suites a step is written.

use crate::plan::{Context, document::Document, frame::Frame, node::Node};

/// Includes multiply, so a few small files could otherwise make a plan of any size.
pub const MOST_STEPS: usize = 1000;

/// Every step as it is written, groups and their members alike.
pub fn written_steps(node: &Node) -> Vec<&Node> {
    let steps = ["steps", "parallel", "finally"].into_iter().flat_map(|key| node.list(key));
    steps.flat_map(|step| std::iter::once(step).chain(written_steps(step))).collect()
}

/// Where in the suites the builder is.
#[derive(Clone)]
pub struct Place<'a> {
    pub document: &'a Document,
    pub context: Context,
    pub frame: Frame,
    /// The suite that the run's reports file the step under.
    pub suite: &'a str,
    /// The names of the groups around it.
    pub prefix: String,
    pub conditional: bool,
    pub includers: Vec<&'a Document>,
}

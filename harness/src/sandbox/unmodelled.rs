//! The models that a user may leave out, so that a real controller can take the place of one.

use std::{fmt, str::FromStr};

/// A simulated controller that the sandbox can run without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Model {
    /// The Machine Config Operator's node controller, which picks nodes and writes pools' status.
    MachineConfigNode,
    /// The Machine Config Operator's drain controller.
    MachineConfigDrain,
    /// HyperShift's NodePool controller.
    NodePool,
}

impl Model {
    const NAMES: [(&str, Self); 3] = [
        ("machine-config-node", Self::MachineConfigNode),
        ("machine-config-drain", Self::MachineConfigDrain),
        ("node-pool", Self::NodePool),
    ];
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = Self::NAMES.into_iter().find(|(_, model)| model == self);
        f.write_str(known.map_or("", |(name, _)| name))
    }
}

/// The models that are left out, which a user writes with commas between them.
#[derive(Clone, Debug, Default)]
pub struct Unmodelled(Vec<Model>);

impl Unmodelled {
    /// Whether a real controller takes this model's place.
    pub fn contains(&self, model: Model) -> bool {
        self.0.contains(&model)
    }

    /// Each model that is left out.
    pub fn iter(&self) -> impl Iterator<Item = Model> {
        self.0.iter().copied()
    }
}

/// A word that names no [`Model`].
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a model that can be left out; write any of {names}", names = Model::NAMES.map(|(name, _)| name).join(", "))]
pub struct ParseModelError(String);

impl FromStr for Unmodelled {
    type Err = ParseModelError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let model = |word: &str| {
            let known = Model::NAMES.into_iter().find(|(name, _)| *name == word);
            known.map(|(_, model)| model).ok_or_else(|| ParseModelError(word.to_owned()))
        };
        let words = text.split(',').map(str::trim).filter(|word| !word.is_empty());
        words.map(model).collect::<Result<_, _>>().map(Self)
    }
}

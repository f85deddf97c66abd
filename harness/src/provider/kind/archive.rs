//! The files in which images travel to a cluster's nodes.

/// A file of images, in the cluster's folder.
#[derive(Clone, Copy)]
pub enum Archive {
    /// Those that `images` names.
    Own,
    Busybox,
    /// What a control-plane node needs of the staged release.
    ControlPlane,
    /// What a worker needs of it.
    Worker,
    /// What the latest added worker lacked.
    AddOns,
}

impl Archive {
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Own => "own.tar",
            Self::Busybox => "busybox.tar",
            Self::ControlPlane => "control-plane.tar",
            Self::Worker => "worker.tar",
            Self::AddOns => "add-ons.tar",
        }
    }
}

//! The images that a suite says are broken. No container runs, so the sandbox could not find out.

/// What becomes of a container.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// Its image cannot be pulled.
    Missing,
    /// It is meant to keep running, and crashes each time.
    Crashes,
    /// It is meant to run to its end, and exits 1.
    Fails,
}

/// Images by their fate. A name that ends in `*` stands for all that begin so.
#[derive(Clone, Debug, Default)]
pub struct BrokenImages(Vec<(Fate, String)>);

impl BrokenImages {
    /// Adds the images in a list that has commas between them.
    pub fn add(&mut self, fate: Fate, list: &str) {
        let names = list.split(',').map(str::trim).filter(|name| !name.is_empty());
        self.0.extend(names.map(|name| (fate, name.to_owned())));
    }

    /// Whether this fate awaits an image.
    pub fn has(&self, fate: Fate, image: &str) -> bool {
        let fits = |name: &str| {
            name.strip_suffix('*').map_or(name == image, |start| image.starts_with(start))
        };
        self.0.iter().any(|(listed, name)| *listed == fate && fits(name))
    }
}

//! Finds suites, profiles and rules: on disk, or built into the binary.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use include_dir::{Dir, include_dir};

use super::{
    Problem,
    document::{API_VERSION, Document, File},
    node::Node,
};
use crate::{
    diagnose,
    model::{unknown, yaml},
};

static SUITES: Dir = include_dir!("$CARGO_MANIFEST_DIR/suites");
static PROFILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/profiles");
static RULES: Dir = include_dir!("$CARGO_MANIFEST_DIR/rules");
static TARGETS: Dir = include_dir!("$CARGO_MANIFEST_DIR/targets");

/// The name, in place of a file's, of the built-in set that has the standard of OpenShift's own CI.
pub const STRICT: &str = "strict";

const MAX_BYTES: u64 = 1 << 20;
const EXTENSIONS: [&str; 2] = ["yaml", "yml"];

/// One of the kinds of file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Suite,
    Profile,
    Rules,
    Links,
    Targets,
}

impl FileKind {
    fn parts(self) -> (&'static str, &'static str, &'static Dir<'static>) {
        match self {
            Self::Suite => ("Suite", "suites", &SUITES),
            Self::Profile => ("Profile", "profiles", &PROFILES),
            Self::Rules => ("Rules", "rules", &RULES),
            Self::Links => ("Links", "links", &diagnose::BUILT_IN),
            Self::Targets => ("Targets", "targets", &TARGETS),
        }
    }

    /// What its files give as their `kind`.
    pub(super) fn kind(self) -> &'static str {
        self.parts().0
    }

    /// Whether a document says that it is of this kind.
    pub(super) fn is_kind_of(self, document: &Document) -> bool {
        document.root.get("kind").and_then(Node::text) == Some(self.kind())
    }

    /// What can be asked for by name from the working directory.
    pub fn names(self) -> BTreeSet<String> {
        let (_, folder, built_in) = self.parts();
        let local = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|e| e.path());
        local
            .filter(|path| Self::of_file(path).is_some())
            .chain(built_in.files().map(|file| file.path().to_owned()))
            .filter(|path| path.extension().is_some_and(|e| EXTENSIONS.iter().any(|x| e == *x)))
            .filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned()))
            .collect()
    }

    /// Which kind a file seems to be, even if it cannot be parsed. `None` is for somebody else's YAML.
    pub fn of_file(path: &Path) -> Option<Self> {
        let text = yaml::decode(&read_bounded(path, 16 * MAX_BYTES).ok()?).ok()?;
        let states = |kind: &Self| {
            let pattern = format!(r#"(?im)(^|[{{,] *)"?kind"?: *["']?{}\b"#, kind.kind());
            regex::Regex::new(&pattern).is_ok_and(|pattern| pattern.is_match(&text))
        };
        let all = [Self::Suite, Self::Profile, Self::Rules, Self::Links, Self::Targets];
        let in_its_folder =
            |kind: &Self| path.parent().is_some_and(|folder| folder.ends_with(kind.parts().1));
        let ours = text.to_lowercase().contains("uplevel/v");
        all.into_iter()
            .find(|kind| states(kind) && (ours || in_its_folder(kind)))
            .or(ours.then_some(Self::Suite))
    }

    /// Whether a file is the very one that is built in.
    pub fn ships(self, path: &Path) -> bool {
        let root = self.parts().2;
        let files = root.dirs().chain([root]).flat_map(Dir::files);
        let mut named = files.filter(|file| file.path().file_name() == path.file_name());
        named.any(|file| std::fs::read(path).is_ok_and(|bytes| bytes == file.contents()))
    }

    /// The file's own description, or what is wrong with it.
    pub fn describe(self, name: &str) -> String {
        match self.open(name, None) {
            Ok(documents) => documents
                .first()
                .and_then(|d| d.root.get("description")?.text())
                .unwrap_or_default()
                .trim()
                .to_owned(),
            Err(problem) => problem.to_string().lines().next().unwrap_or_default().to_owned(),
        }
    }

    pub(super) fn built_in(self) -> Result<Vec<Document>, Problem> {
        self.embedded_in(self.parts().2)
    }

    /// The documents in one of the folders beside the built-in files.
    pub(super) fn built_in_set(self, name: &str) -> Result<Vec<Document>, Problem> {
        self.parts().2.get_dir(name).map_or(Ok(Vec::new()), |folder| self.embedded_in(folder))
    }

    fn embedded_in(self, folder: &Dir) -> Result<Vec<Document>, Problem> {
        let mut files: Vec<_> = folder.files().collect();
        files.sort_by_key(|file| file.path());
        let documents: Result<Vec<_>, _> =
            files.into_iter().map(|file| self.embedded(file)).collect();
        Ok(documents?.concat())
    }

    fn embedded(self, file: &include_dir::File) -> Result<Vec<Document>, Problem> {
        let label = format!("built-in {}/{}", self.parts().1, file.path().display());
        self.parse(label, None, file.contents())
    }

    /// Opens a name or a path. `referrer` is the file that asks, at the node where it does.
    pub(super) fn open(
        self,
        wanted: &str,
        referrer: Option<(&Document, &Node)>,
    ) -> Result<Vec<Document>, Problem> {
        let (kind, folder, built_in) = self.parts();
        let asker = referrer.and_then(|(document, _)| document.file.path.as_deref());
        let base = asker.and_then(Path::parent).unwrap_or(Path::new(""));
        let fail = |why: String| match referrer {
            Some((document, node)) => document.problem(node, why),
            None => Problem::new(why),
        };
        let as_path = base.join(wanted);
        let named = !wanted.contains(['/', '\\'])
            && !EXTENSIONS.iter().any(|e| wanted.ends_with(&format!(".{e}")));
        if !named || matches!(self, Self::Rules | Self::Links | Self::Targets) {
            return if as_path.exists() {
                self.read(&as_path)
            } else {
                Err(fail(format!("there is no file {}; check the path", as_path.display())))
            };
        }
        // Spelt without `..` where it can be, so that one file has one name in messages.
        let above = base.file_name().and(base.parent()).map_or(base.join(".."), Path::to_owned);
        let beside = asker.map(|_| [base.join(folder), above.join(folder), base.to_owned()]);
        let folders = beside.into_iter().flatten().chain([PathBuf::from(folder)]);
        // A profile may extend the built-in one that it is named after.
        let is_asker =
            |path: &Path| asker.is_some_and(|a| a.canonicalize().ok() == path.canonicalize().ok());
        let mut paths =
            folders.flat_map(|folder| EXTENSIONS.map(|e| folder.join(format!("{wanted}.{e}"))));
        if let Some(path) = paths.find(|path| path.is_file() && !is_asker(path)) {
            return self.read(&path);
        }
        match built_in.get_file(format!("{wanted}.yaml")) {
            Some(file) => self.embedded(file),
            None if as_path.is_file() => self.read(&as_path),
            None => Err(fail(unknown(
                &kind.to_lowercase(),
                wanted,
                self.names().iter().map(String::as_str),
            ))),
        }
    }

    fn read(self, path: &Path) -> Result<Vec<Document>, Problem> {
        self.parse(
            path.display().to_string(),
            Some(path.to_owned()),
            &read_bounded(path, MAX_BYTES)?,
        )
    }

    fn parse(
        self,
        label: String,
        path: Option<PathBuf>,
        bytes: &[u8],
    ) -> Result<Vec<Document>, Problem> {
        let documents = File::parse(label.clone(), path, bytes)?;
        let kind = self.kind();
        if documents.is_empty() {
            let why = format!(
                "the file is empty; start it with `apiVersion: {API_VERSION}` and `kind: {kind}`"
            );
            return Err(Problem::in_file(&label, why));
        }
        // A suite's rules, links and targets may follow it as documents of their own, and `--rules` takes all three.
        let beside = self == Self::Rules
            || (self == Self::Suite && documents.iter().any(|document| self.is_kind_of(document)));
        let expected = |document: &Document| {
            let others = [Self::Rules, Self::Links, Self::Targets].into_iter();
            others
                .filter(|_| beside)
                .find(|other| other.is_kind_of(document))
                .unwrap_or(self)
                .kind()
        };
        documents.iter().map(|document| document.clone().expect(expected(document))).collect()
    }
}

pub fn read_bounded(path: &Path, most: u64) -> Result<Vec<u8>, Problem> {
    use std::io::Read;
    let label = path.display().to_string();
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(most + 1).read_to_end(&mut bytes))
        .map_err(|error| Problem::in_file(&label, format!("cannot read it: {error}")))?;
    match bytes.len() as u64 > most {
        true => {
            Err(Problem::in_file(&label, format!("the file is over {} MiB; split it", most >> 20)))
        }
        false => Ok(bytes),
    }
}

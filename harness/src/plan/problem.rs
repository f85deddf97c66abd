//! What is wrong with the input, and where.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::rules::CompileError;

/// A place in a file. Both count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

/// The sorts of problem that uplevel acts on, so that nothing has to read a message.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ProblemKind {
    /// A key that does not belong, with the one that was probably meant.
    UnknownKey {
        meant: Option<&'static str>,
    },
    UnknownVariable(String),
    #[default]
    Other,
}

/// What is wrong with part of a step, by the keys that lead to that part.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{why}")]
pub struct SpecError {
    pub(super) path: Vec<String>,
    pub(super) why: String,
    pub(super) kind: ProblemKind,
}

/// The result of checking part of a step.
pub type Checked<T> = Result<T, SpecError>;

/// Refuses the value that these keys lead to.
pub fn refuse<T>(path: &[&str], why: &str) -> Checked<T> {
    Err(SpecError::at(path, why))
}

impl SpecError {
    pub fn at(path: &[&str], why: impl fmt::Display) -> Self {
        Self { path: Vec::new(), why: why.to_string(), kind: ProblemKind::Other }.under(path)
    }

    /// The same error, seen from further out.
    pub fn under(mut self, keys: &[&str]) -> Self {
        self.path.splice(..0, keys.iter().map(|key| (*key).to_owned()));
        self
    }
}

impl From<CompileError> for SpecError {
    fn from(CompileError { path, why, unknown_variable }: CompileError) -> Self {
        Self {
            path,
            why,
            kind: unknown_variable.map_or(ProblemKind::Other, ProblemKind::UnknownVariable),
        }
    }
}

/// A mistake in the input, with its file and place where it has them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    message: String,
    kind: ProblemKind,
    place: Option<Box<Place>>,
}

/// Where a problem is.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Place {
    file: String,
    /// The position, and the text of its line.
    line: Option<(Position, String)>,
}

impl Problem {
    pub fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), kind: ProblemKind::Other, place: None }
    }

    pub fn in_file(file: &str, message: impl fmt::Display) -> Self {
        let place = Place { file: file.to_owned(), line: None };
        Self { place: Some(place.into()), ..Self::new(message) }
    }

    /// A problem at a position in a file whose whole text is `text`.
    pub(super) fn at(
        file: &str,
        text: &str,
        position: Position,
        message: impl fmt::Display,
    ) -> Self {
        let line = text.lines().nth(position.line.saturating_sub(1)).unwrap_or_default();
        let shown = line.chars().take(160).map(|c| if c.is_control() { ' ' } else { c }).collect();
        let place = Place { file: file.to_owned(), line: Some((position, shown)) };
        Self { place: Some(place.into()), ..Self::new(message) }
    }

    pub(super) fn of_kind(self, kind: ProblemKind) -> Self {
        Self { kind, ..self }
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub(super) fn kind(&self) -> &ProblemKind {
        &self.kind
    }

    /// The name of the variable, if the problem is that there is none of that name.
    pub fn unknown_variable(&self) -> Option<&str> {
        if let ProblemKind::UnknownVariable(name) = &self.kind { Some(name) } else { None }
    }

    /// The name of the variable, if the problem is with a value that is only `${name}`.
    pub(super) fn substituted_variable(&self) -> Option<&str> {
        let (position, line) = self.place.as_ref()?.line.as_ref()?;
        let (start, _) = line.char_indices().nth(position.column.checked_sub(1)?)?;
        let value = line[start..].trim_start_matches(['"', '\'']);
        Some(value.strip_prefix("${")?.split_once('}')?.0)
    }

    /// Its position, if it is in this file.
    pub(super) fn position_in(&self, file: &str) -> Option<Position> {
        self.position().filter(|_| self.file() == Some(file))
    }

    fn file(&self) -> Option<&str> {
        self.place.as_ref().map(|place| &*place.file)
    }

    fn position(&self) -> Option<Position> {
        Some(self.place.as_ref()?.line.as_ref()?.0)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place.as_deref() {
            Some(Place { file, line: Some((Position { line, column }, text)) }) => {
                writeln!(f, "{file}:{line}:{column}: {}", self.message)?;
                f.write_str(&excerpt(text, *line, *column))
            }
            Some(Place { file, line: None }) => write!(f, "{file}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

/// A line with its number, and under it a caret that allows for wide characters.
fn excerpt(text: &str, line: usize, column: usize) -> String {
    let mut offsets = text.char_indices().map(|(offset, _)| offset);
    let start = offsets.nth(column.saturating_sub(1)).unwrap_or(text.len());
    let caret = AnnotationKind::Primary.span(start..start);
    let snippet = Snippet::source(text).line_start(line).fold(false).annotation(caret);
    let group = Group::with_level(Level::ERROR).element(snippet);
    let drawn = Renderer::plain().term_width(usize::from(u16::MAX)).render(&[group]);
    // It opens with a line that holds only the margin.
    drawn.lines().skip(1).map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n")
}

/// Every problem found in one pass, so that an author can correct them together.
#[derive(Clone, Debug, Default)]
pub struct Problems(Vec<Problem>);

impl Problems {
    pub fn push(&mut self, problem: Problem) {
        if !self.0.contains(&problem) {
            self.0.push(problem);
        }
    }

    /// Keeps the error, if there is one, and lets the caller carry on.
    pub fn note<T>(&mut self, result: Result<T, impl Into<Problems>>) -> Option<T> {
        result.map_err(|error| error.into().0.into_iter().for_each(|p| self.push(p))).ok()
    }

    /// Gives better words to those that `reword` has them for.
    pub(super) fn reword(&mut self, reword: impl Fn(&Problem) -> Option<String>) {
        for problem in &mut self.0 {
            problem.message = reword(problem).unwrap_or(problem.message.clone());
        }
    }

    /// Puts another problem in the place of each that `better` has one for.
    pub(super) fn replace(&mut self, better: impl Fn(&Problem) -> Option<Problem>) {
        for problem in std::mem::take(&mut self.0) {
            self.push(better(&problem).unwrap_or(problem));
        }
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The value if there is no problem, and the problems otherwise.
    pub fn or<T>(self, value: T) -> Result<T, Self> {
        if self.0.is_empty() { Ok(value) } else { Err(self) }
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Each file's are shown together, from the top down.
        let mut sorted: Vec<_> = self.0.iter().collect();
        let first =
            |problem: &Problem| self.0.iter().position(|other| other.file() == problem.file());
        sorted.sort_by_key(|problem| {
            (first(problem), problem.position().map(|at| (at.line, at.column)))
        });
        let texts: Vec<_> = sorted.into_iter().map(Problem::to_string).collect();
        f.write_str(&texts.join("\nerror: "))
    }
}

impl std::error::Error for Problems {}

impl std::error::Error for Problem {}

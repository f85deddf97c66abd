//! What is wrong with the input, and where.

use std::fmt;

/// A place in a file. Both count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    message: String,
    file: Option<String>,
    place: Option<(Position, String)>,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), file: None, place: None }
    }

    pub fn in_file(file: &str, message: impl Into<String>) -> Self {
        Self { file: Some(file.to_owned()), ..Self::new(message) }
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn unknown_variable(&self) -> Option<&str> {
        self.message.strip_prefix("unknown variable `")?.split('`').next()
    }

    pub(super) fn position_in(&self, file: &str) -> Option<Position> {
        self.place
            .as_ref()
            .filter(|_| self.file.as_deref() == Some(file))
            .map(|(position, _)| *position)
    }

    pub(super) fn at(
        file: &str,
        text: &str,
        position: Position,
        message: impl Into<String>,
    ) -> Self {
        let line = text.lines().nth(position.line.saturating_sub(1)).unwrap_or_default();
        let shown = line.chars().take(160).map(|c| if c.is_control() { ' ' } else { c }).collect();
        Self { place: Some((position, shown)), ..Self::in_file(file, message) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, &self.place) {
            (Some(file), Some((Position { line, column }, text))) => {
                let gutter = line.to_string().len();
                let indent = (*column).min(161);
                writeln!(f, "{file}:{line}:{column}: {}", self.message)?;
                write!(f, "  {line} | {text}\n  {:gutter$} | {:>indent$}", "", "^")
            }
            (Some(file), None) => write!(f, "{file}: {}", self.message),
            (None, _) => f.write_str(&self.message),
        }
    }
}

/// Every problem found in one pass, so that an author can mend them together.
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

    pub fn count(&self) -> usize {
        self.0.len()
    }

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
        let first = |problem: &Problem| self.0.iter().position(|other| other.file == problem.file);
        sorted.sort_by_key(|problem| {
            (first(problem), problem.place.as_ref().map(|(at, _)| (at.line, at.column)))
        });
        let texts: Vec<_> = sorted.into_iter().map(Problem::to_string).collect();
        f.write_str(&texts.join("\nerror: "))
    }
}

impl std::error::Error for Problems {}

impl std::error::Error for Problem {}

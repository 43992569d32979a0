//! The lines of CUDA C that instructions come from, as `.file` and `.loc` give them.

use std::collections::HashMap;
use std::path::Path;

/// A file's number, a line and a column.
type Position = [usize; 3];

#[derive(Default)]
pub struct Sources {
    files: HashMap<usize, String>,
    /// Each with the index of the call that it was inlined at.
    locations: Vec<(Position, Option<usize>)>,
    /// The last location at each position.
    latest: HashMap<Position, usize>,
}

fn position(text: &str) -> Option<Position> {
    let mut numbers = text.split([' ', '\t', ',']).filter_map(|word| word.parse().ok());
    Some([numbers.next()?, numbers.next()?, numbers.next()?])
}

impl Sources {
    /// Takes what follows `.file`.
    pub fn add_file(&mut self, text: &str) {
        let mut parts = text.split('"');
        if let (Some(Ok(number)), Some(path)) =
            (parts.next().map(|it| it.trim().parse()), parts.next())
        {
            self.files.insert(number, path.into());
        }
    }

    /// Takes what follows `.loc`. Code that the compiler has merged has no line, and gives nothing.
    pub fn add_location(&mut self, text: &str) -> Option<usize> {
        let own = position(text)?;
        let call = text
            .split_once("inlined_at")
            .and_then(|it| position(it.1))
            .map(|call| self.latest.get(&call).copied().unwrap_or_else(|| self.push(call, None)));
        let index = self.push(own, call);
        (own[1] > 0).then_some(index)
    }

    fn push(&mut self, position: Position, call: Option<usize>) -> usize {
        self.latest.insert(position, self.locations.len());
        self.locations.push((position, call));
        self.locations.len() - 1
    }

    /// As in `tile.cuh:3, called from main.cu:20`.
    pub fn describe(&self, location: usize) -> String {
        let chain = std::iter::successors(Some(location), |&at| self.locations[at].1);
        let mut frames = Vec::from_iter(chain.map(|at| {
            let [file, line, _] = self.locations[at].0;
            (self.files.get(&file).map_or("", String::as_str), line)
        }));
        // The compiler's headers, and what warpline wraps a snippet in, mean nothing to a user.
        let is_users = |&(path, line): &(&str, usize)| {
            let name = path.rsplit('/').next().unwrap_or(path);
            let is_installed = path.contains("/include/")
                && (path.starts_with("/usr/") || path.contains("/nvidia/"));
            line > 0
                && !is_installed
                && !["warpline", "__nv", "cuda_"].iter().any(|it| name.starts_with(it))
        };
        if frames.iter().any(is_users) {
            frames.retain(is_users);
        }
        frames.dedup();
        let frames = frames.iter().map(|(path, line)| format!("{}:{line}", shortened(path)));
        Vec::from_iter(frames).join(", called from ")
    }
}

/// NVRTC puts the working folder before every name, even that of a text in memory.
fn shortened(path: &str) -> String {
    let (path, here) = (Path::new(path), std::env::current_dir().unwrap_or_default());
    let name = path.file_name().filter(|_| !path.exists()).map(Path::new);
    path.strip_prefix(here).ok().or(name).unwrap_or(path).display().to_string()
}

/// A symbol as C++ writes it, or as it is if it is not mangled.
pub fn demangled(symbol: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let parsed = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok());
    let name = parsed.flatten().and_then(|parsed| parsed.demangle_with_options(&options).ok());
    name.unwrap_or_else(|| symbol.to_owned())
}

//! Output files that appear together or not at all.
//!
//! Each is written beside its destination with no name or a temporary one. They are then moved
//! into place, with the files they replace held back until the command has succeeded.

mod image;
mod interrupts;
mod nameless;
mod samples;

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tempfile::{Builder, NamedTempFile, TempPath};

pub use self::image::{ImageName, ImagePlan, ImageWriter};
pub use self::samples::SampleFile;

/// A place where a file can be written.
#[derive(Clone)]
pub struct Destination {
    /// As the user wrote it.
    name: PathBuf,
    /// Absolute, with every link followed, so that a link is written through rather than replaced.
    target: PathBuf,
}

impl Destination {
    /// Checks that the file can be written, so that no work is done in vain.
    pub fn new(name: &Path) -> Result<Self> {
        let check = || {
            let target = resolve(name)?;
            if let Ok(old) = fs::metadata(&target) {
                ensure!(old.is_file(), "it exists and is not a regular file");
                ensure!(!old.permissions().readonly(), "the file is read-only");
            }
            interrupts::deferred(|| create_beside(&target).map(drop))?;
            Ok(target)
        };
        Ok(Self { target: check().with_context(|| cannot_write(name))?, name: name.to_owned() })
    }

    pub fn name(&self) -> &Path {
        &self.name
    }

    pub fn is_same_file(&self, other: &Self) -> bool {
        self.target == other.target
    }

    /// Writes the whole file, but leaves the destination as it is.
    pub fn stage(&self, write: impl FnOnce(&mut BufWriter<File>) -> Result<()>) -> Result<Staged> {
        let (file, draft) = self.begin()?;
        let mut out = BufWriter::new(file);
        let file = write(&mut out)
            .and_then(|()| Ok(out.into_inner().map_err(io::IntoInnerError::into_error)?))
            .with_context(|| self.cannot_write())?;
        draft.finish(file)
    }

    /// Like [`Self::stage`], for a file that is written over a longer time.
    pub fn begin(&self) -> Result<(File, Draft)> {
        let (file, content) = match nameless::create_beside(&self.target) {
            Some(file) => (file, None),
            None => {
                let named = create_beside(&self.target).with_context(|| self.cannot_write())?;
                let (file, content) = named.into_parts();
                (file, Some(content))
            }
        };
        if let Ok(old) = fs::metadata(&self.target) {
            inherit_access(&file, &old);
        }
        Ok((file, Draft { content, destination: self.clone() }))
    }

    /// A file that vanishes when it is closed. The system's folder for those may be in memory.
    pub fn scratch_file(&self) -> Result<File> {
        tempfile::tempfile_in(folder_of(&self.target)).with_context(|| self.cannot_write())
    }

    /// The start of any message about a failure to write here.
    pub fn cannot_write(&self) -> String {
        cannot_write(&self.name)
    }
}

/// A file that is still being written. Dropping it deletes it.
pub struct Draft {
    destination: Destination,
    /// Its temporary name, unless it needs none yet.
    content: Option<TempPath>,
}

impl Draft {
    pub fn finish(self, file: File) -> Result<Staged> {
        let Self { destination, content } = self;
        // Some file systems report a full disk only here.
        let content = file
            .sync_all()
            .and_then(|()| match content {
                Some(path) => Ok(Content::Named(path)),
                None if nameless::can_stay_open(&file) => Ok(Content::Nameless(file)),
                None => nameless::name_beside(&file, &destination.target).map(Content::Named),
            })
            .with_context(|| destination.cannot_write())?;
        Ok(Staged { destination, content })
    }
}

/// A complete file that is not yet in place. Dropping it deletes it.
pub struct Staged {
    destination: Destination,
    content: Content,
}

enum Content {
    Nameless(File),
    Named(TempPath),
}

/// Moves the files into place and calls `announce`. If either fails, every move is undone.
pub fn commit(files: Vec<Staged>, announce: impl FnOnce() -> Result<()>) -> Result<()> {
    if files.is_empty() {
        return announce();
    }
    interrupts::deferred(|| place_all(files, announce))
}

fn place_all(files: Vec<Staged>, announce: impl FnOnce() -> Result<()>) -> Result<()> {
    let (mut placed, mut targets) = (Vec::new(), HashSet::new());
    let outcome = files
        .into_iter()
        .try_for_each(|file| {
            let name = file.destination.name.clone();
            place(file, &mut placed, &mut targets).with_context(|| cannot_write(&name))
        })
        .and_then(|()| announce());
    if outcome.is_err() {
        placed.into_iter().rev().for_each(Placed::undo);
    }
    outcome
}

struct Placed {
    target: PathBuf,
    /// The file that was there before. Dropping it deletes it.
    previous: Option<TempPath>,
}

impl Placed {
    fn undo(self) {
        // The failure that led here is the one to report, so these are not.
        match self.previous {
            Some(previous) => {
                if fs::rename(&previous, &self.target).is_err() {
                    // Better under an odd name than deleted.
                    let _ = previous.keep();
                }
            }
            None => drop(fs::remove_file(&self.target)),
        }
    }
}

fn place(file: Staged, placed: &mut Vec<Placed>, targets: &mut HashSet<PathBuf>) -> Result<()> {
    let target = file.destination.target;
    let content = match file.content {
        Content::Nameless(open) => nameless::name_beside(&open, &target)?,
        Content::Named(path) => path,
    };
    let previous = match fs::canonicalize(&target) {
        Ok(existing) => {
            // Where letter case is ignored, two new names can prove to be one only now.
            ensure!(!targets.contains(&existing), "another output has the same name");
            Some(hold_back(&target)?)
        }
        Err(_) => None,
    };
    let moved = content.persist(&target);
    targets.insert(target.clone());
    placed.push(Placed { target, previous });
    Ok(moved.map_err(|failure| failure.error)?)
}

/// Gives a file a second name or, on file systems without hard links, moves it aside.
fn hold_back(target: &Path) -> io::Result<TempPath> {
    if let Ok(link) = make_beside(target, |path| fs::hard_link(target, path)) {
        return Ok(link.into_temp_path());
    }
    let aside = create_beside(target)?.into_temp_path();
    fs::rename(target, &aside)?;
    Ok(aside)
}

/// Unlike `tempfile`'s own files, this one has the permissions of any new file.
fn create_beside(target: &Path) -> io::Result<NamedTempFile> {
    make_beside(target, |path| File::create_new(path))
}

fn make_beside<F>(
    target: &Path,
    make: impl FnMut(&Path) -> io::Result<F>,
) -> io::Result<NamedTempFile<F>> {
    Builder::new().prefix(".warpline-").make_in(folder_of(target), make)
}

/// Gives a new file the owner and permissions of the old, as far as the system allows.
fn inherit_access(file: &File, old: &Metadata) {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let _ = fchown(file, Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(file, None, Some(old.gid())));
    }
    let _ = file.set_permissions(old.permissions());
}

/// Like `fs::canonicalize`, but the file itself, or the one that a link names, need not exist.
fn resolve(name: &Path) -> Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = name.to_owned();
    for _ in 0..MOST_LINKS {
        if let Ok(existing) = fs::canonicalize(&path) {
            return Ok(existing);
        }
        let folder = fs::canonicalize(folder_of(&path)).context("cannot open its folder")?;
        match fs::read_link(&path) {
            Ok(link) => path = folder.join(link),
            Err(_) => return Ok(folder.join(path.file_name().context("it has no file name")?)),
        }
    }
    bail!("its symbolic links form a loop")
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn cannot_write(name: &Path) -> String {
    format!("cannot write {}", name.display())
}

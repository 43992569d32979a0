//! Two-part version numbers.

use std::fmt;

/// A compute capability, or the version of a driver, toolkit or library. Newer compares greater.
///
/// ```
/// use warpline::Version;
///
/// assert!(Version::new(11, 8) < Version::new(13, 0));
/// assert_eq!(Version::new(3, 7).to_string(), "3.7");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    major: u32,
    minor: u32,
}

impl Version {
    /// The version `major.minor`.
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }

    /// The number before the dot.
    pub const fn major(self) -> u32 {
        self.major
    }

    /// The number after the dot.
    pub const fn minor(self) -> u32 {
        self.minor
    }

    /// From a compute capability as compilers write it: 75 is 7.5.
    pub(crate) const fn from_arch(arch: u32) -> Self {
        Self::new(arch / 10, arch % 10)
    }

    pub(crate) const fn arch(self) -> u32 {
        self.major * 10 + self.minor
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

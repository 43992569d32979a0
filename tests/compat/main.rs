//! Programs as users write them, from the documentation and with only warpline and std.
//!
//! They must compile in every later release. If one stops compiling, the library has
//! broken its callers: mend the library. Add new programs beside these, and edit these only by
//! an upgrade step that CHANGELOG.md gives.

mod cells;
mod heat;
mod membrane;
mod particles;
mod photos;
mod pycuda;
mod tomography;
mod traits;
mod twist;

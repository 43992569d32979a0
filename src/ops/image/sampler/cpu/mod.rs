//! The sampler's loops on the CPU, one module for each [`Path`].

mod any;
mod format;
mod pixels;
mod taps;
mod turns;

use self::format::{Format, by_format};
use super::job::{Job, Path};

/// # Safety
/// The job's source and operands are readable, and its target is writable and overlaps nothing.
/// Neither image is empty, and the path is the one that the job chose.
pub(super) unsafe fn run(job: &Job, path: Path) {
    let format = (job.source_bytes, job.source.channels);
    // SAFETY: the caller vouches for the job, whose pixels have this format on the first two paths.
    unsafe {
        match path {
            Path::Turns => by_format!(format.0, format.1, rotate)(job),
            Path::Pixels => by_format!(format.0, format.1, warp)(job),
            Path::Any => any::run(job),
        }
    }
}

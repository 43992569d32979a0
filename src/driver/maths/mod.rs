//! NVIDIA's maths libraries, as methods of a queue.

mod cublas;
mod cufft;
#[cfg(feature = "linalg")]
mod cusolver;
mod handle;

use std::sync::Mutex;

pub(crate) use cublas::BlasMatrix;
pub(crate) use cufft::{Direction, KEPT_PLANS, Transforms};
#[cfg(feature = "linalg")]
pub(crate) use cusolver::Lapack;

use super::queue::Stream;

/// What they keep for one queue.
#[derive(Default)]
struct Libraries {
    /// Those of cuBLAS and of cuSOLVER.
    sessions: [Mutex<Option<handle::Session>>; 2],
    plans: Mutex<cufft::Plans>,
}

impl Libraries {
    fn of(stream: &Stream) -> &Self {
        let kept = stream.libraries.get_or_init(|| Box::new(Self::default()));
        kept.downcast_ref().expect("nothing else is kept there")
    }
}

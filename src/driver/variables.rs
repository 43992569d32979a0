//! Orders the host's reads and writes of a module's variables against its kernels, on any stream.
//!
//! While one stream alone uses a module, that stream's own order is enough. Once a second does,
//! each read or write waits for all our queues on the card.

use std::sync::{PoisonError, RwLock};

use super::stream::Stream;
use crate::Result;

#[derive(Default)]
pub(crate) struct VariableOrder(RwLock<Users>);

#[derive(Clone, Copy, Default)]
enum Users {
    #[default]
    None,
    /// A dropped stream has no work left, so it does no harm if a new one gets its handle.
    One {
        stream: usize,
        has_written: bool,
    },
    Several,
}

impl Users {
    fn includes(self, stream: &Stream) -> bool {
        match self {
            Self::None => false,
            Self::One { stream: own, .. } => own == stream.raw().addr(),
            Self::Several => true,
        }
    }

    fn add(&mut self, stream: &Stream) -> Result<()> {
        *self = match *self {
            _ if self.includes(stream) => *self,
            Self::None => Self::One { stream: stream.raw().addr(), has_written: false },
            Self::One { has_written: true, .. } => {
                stream.gpu.synchronize().map(|()| Self::Several)?
            }
            _ => Self::Several,
        };
        Ok(())
    }
}

impl VariableOrder {
    /// Has `launch` enqueue one of the module's kernels on the stream.
    pub fn launch(&self, stream: &Stream, launch: impl FnOnce() -> Result<()>) -> Result<()> {
        loop {
            let users = self.0.read().unwrap_or_else(PoisonError::into_inner);
            if users.includes(stream) {
                return launch();
            }
            drop(users);
            self.0.write().unwrap_or_else(PoisonError::into_inner).add(stream)?;
        }
    }

    /// Has `copy` enqueue a read or a write of a variable on the stream.
    pub fn access(&self, stream: &Stream, copy: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut users = self.0.write().unwrap_or_else(PoisonError::into_inner);
        users.add(stream)?;
        if let Users::One { has_written, .. } = &mut *users {
            *has_written = true;
            return copy();
        }
        stream.gpu.synchronize()?;
        copy()?;
        stream.synchronize()
    }
}

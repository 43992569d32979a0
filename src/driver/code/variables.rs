//! Orders the host's reads and writes of a module's variables against its kernels, on any stream.
//!
//! While one stream alone uses a module, that stream's own order is enough. Once a second does,
//! each read or write waits for all our queues on the card.

use std::ffi::c_void;
use std::sync::{PoisonError, RwLock};

use crate::Result;
use crate::driver::card::Context;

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
    fn includes(self, stream: *mut c_void) -> bool {
        match self {
            Self::None => false,
            Self::One { stream: own, .. } => own == stream.addr(),
            Self::Several => true,
        }
    }

    fn add(&mut self, context: &Context, stream: *mut c_void) -> Result<()> {
        *self = match *self {
            _ if self.includes(stream) => *self,
            Self::None => Self::One { stream: stream.addr(), has_written: false },
            Self::One { has_written: true, .. } => context.synchronize().map(|()| Self::Several)?,
            _ => Self::Several,
        };
        Ok(())
    }
}

impl VariableOrder {
    /// Has `launch` enqueue one of the module's kernels on that `CUstream`.
    pub fn launch(
        &self,
        context: &Context,
        stream: *mut c_void,
        launch: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        loop {
            let users = self.0.read().unwrap_or_else(PoisonError::into_inner);
            if users.includes(stream) {
                return launch();
            }
            drop(users);
            self.0.write().unwrap_or_else(PoisonError::into_inner).add(context, stream)?;
        }
    }

    /// Has `copy` enqueue a read or a write of a variable on that `CUstream`.
    pub fn access(
        &self,
        context: &Context,
        stream: *mut c_void,
        copy: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let mut users = self.0.write().unwrap_or_else(PoisonError::into_inner);
        users.add(context, stream)?;
        if let Users::One { has_written, .. } = &mut *users {
            *has_written = true;
            return copy();
        }
        context.synchronize()?;
        copy()?;
        context.synchronize()
    }
}

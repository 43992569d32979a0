//! Words a fault for the kernel's author: who did what, at which line, and to which array.

use std::fmt::Display;

use super::doubts::Cause;
use super::grid::coordinates;
use super::races::Race;
use super::{Area, Origins, Site, State};
use crate::memory::{self, Access};
use crate::settings::at_turn;
use crate::status::{Code, Failure};

impl Access {
    pub(super) fn verb(self) -> &'static str {
        match self {
            Self::Load => "reads",
            Self::Store => "writes",
            Self::Atomic => "atomically updates",
        }
    }
}

/// An address, as a place in an array.
struct Target {
    array: String,
    offset: i64,
    /// Nothing once it has been dropped.
    bytes: Option<usize>,
    /// PTX has no types, so only arguments have one.
    element_size: Option<usize>,
}

impl Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { array, offset, .. } = self;
        match self.element_size {
            Some(size) => write!(f, "{array} at index {}", offset.div_euclid(size as i64)),
            None => write!(f, "{array} at byte {offset}"),
        }
    }
}

/// As many coordinates as the launch has axes.
fn position(index: usize, sides: [u32; 3]) -> String {
    match (coordinates(index, sides), sides) {
        ([x, ..], [_, 1, 1]) => format!("{x}"),
        ([x, y, _], [_, _, 1]) => format!("({x}, {y})"),
        ([x, y, z], _) => format!("({x}, {y}, {z})"),
    }
}

impl State<'_> {
    /// A fault of a lane of the running warp. `deed` starts with a verb.
    #[cold]
    pub fn fault(&self, code: Code, lane: usize, deed: impl Display) -> Box<Failure> {
        let (kernel, place) = (&self.program.name, self.place(self.step));
        let block = position(self.block, self.launch.grid);
        let thread = self.name_thread(self.thread(lane));
        let text = format!("kernel `{kernel}` at {place}: {thread} of block {block} {deed}");
        Box::new(Failure { code, text })
    }

    pub(super) fn name_thread(&self, thread: usize) -> String {
        format!("thread {}", position(thread, self.launch.block))
    }

    pub(super) fn place(&self, step: usize) -> String {
        let step = &self.program.steps[step];
        let in_source = step.location.map(|location| self.program.sources.describe(location));
        in_source.unwrap_or_else(|| format!("line {} of its PTX", step.line))
    }

    fn target(&self, origins: Origins, address: u64) -> Option<Target> {
        let at = |array, start, bytes, element_size| {
            Some(Target { array, offset: address.wrapping_sub(start) as i64, bytes, element_size })
        };
        if let Some(area) = Area::of(address) {
            let window = self.window_of(area)?;
            let array = match area {
                Area::Parameters | Area::Calls => "a parameter".into(),
                Area::Local => "its local arrays".into(),
                Area::Shared(at) => format!("shared `{}`", self.program.shared_arrays[at].name),
            };
            return at(array, window.start, Some(window.bytes as usize), None);
        }
        let block = memory::nearest(address);
        let is_in_block = |start| {
            memory::nearest(start).zip(block.as_ref()).is_some_and(|(a, b)| a.address == b.address)
        };
        if let Some((it, is_sure)) = self.argument_at(origins, address)
            && (is_sure || is_in_block(it.address))
        {
            let size = it.element_size.max(1);
            return at(it.name.clone(), it.address, Some(it.length * size), Some(size));
        }
        let block = block?;
        let array = block.variable.as_ref().map_or("an array".into(), |name| format!("`{name}`"));
        at(array, block.address, block.leased(), None)
    }

    pub(super) fn name_at(&self, site: &Site, address: u64) -> String {
        self.target(site.origins, address).map_or(format!("{address:#x}"), |it| it.to_string())
    }

    /// What a thread does whose access is in no window.
    pub(super) fn name_overrun(&self, site: &Site, address: u64) -> String {
        let verb = site.kind.verb();
        let Some(mut target) = self.target(site.origins, address) else {
            return format!("{verb} the address {address:#x}, which is in no array");
        };
        let Some(bytes) = target.bytes else {
            return format!("{verb} {target}, but that array has been dropped");
        };
        if target.offset as u64 == address {
            return format!("{verb} {target}, but that argument is null");
        }
        // A vector that starts within the array is at fault from the array's end on.
        if (0..bytes as i64).contains(&target.offset) {
            target.offset = bytes as i64;
        }
        let size = match target.element_size {
            Some(size) => format!("its length is {}", bytes / size),
            None => format!("it has {bytes} bytes"),
        };
        format!("{verb} {target}, which is out of bounds: {size}")
    }

    /// `deed` is what the lane does with a value that depends on unwritten memory.
    #[cold]
    pub(super) fn unwritten(&self, lane: usize, deed: &str, cause: Cause) -> Box<Failure> {
        let source = match self.target(Origins::UNKNOWN, cause.address) {
            _ if cause.address == Cause::ABSENT_LANE => {
                "a lane that takes no part in a shuffle".into()
            }
            Some(target) if cause.address != Cause::REGISTER => {
                format!("unwritten memory: {target}")
            }
            _ => "unwritten memory: a local variable".to_owned(),
        };
        let text =
            format!("{deed} a value that comes from {source}, read at {}", self.place(cause.step));
        self.fault(Code::LaunchFailed, lane, text)
    }

    #[cold]
    pub(super) fn race(
        &self,
        site: &Site,
        &Race { lane, other, is_other_a_write }: &Race,
    ) -> Box<Failure> {
        let (verb, target) = (site.kind.verb(), self.name_at(site, self.address(site, lane)));
        let block = at_turn(self.races.turn_of(other), self.launch.blocks());
        let cure = match (block == self.block, other.thread() / super::WARP == self.warp) {
            (true, true) => "no __syncwarp or __syncthreads lies between them",
            (true, false) => "no __syncthreads lies between them",
            (false, _) => "blocks run in no order",
        };
        let (thread, block) = (self.name_thread(other.thread()), position(block, self.launch.grid));
        let (deed, place) =
            (if is_other_a_write { "writes" } else { "uses" }, self.place(other.step()));
        let text = format!(
            "{verb} {target}, which is a race: {thread} of block {block} {deed} it at {place}, and {cure}"
        );
        self.fault(Code::LaunchFailed, lane, text)
    }
}

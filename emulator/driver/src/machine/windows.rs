//! From addresses to the host's memory, within the bounds of the array that each is meant for.

use std::ptr;
use std::sync::Arc;

use super::doubts::UNWRITTEN;
use super::{Mask, Origins, Program, Site, State, WARP, lanes_of};
use crate::memory::{self, Access, Block};
use crate::ptx::Space;
use crate::settings::SETTINGS;
use crate::status::{Code, Result};

/// An array that was passed to a user's kernel.
#[derive(Clone)]
pub struct Argument {
    pub name: String,
    pub address: u64,
    pub length: usize,
    pub element_size: usize,
    pub is_writable: bool,
    pub may_have_padding: bool,
}

impl Argument {
    fn bytes(&self) -> u64 {
        (self.length * self.element_size) as u64
    }

    /// How far an address is from its bytes.
    pub(super) fn distance(&self, address: u64) -> u64 {
        address.abs_diff(address.clamp(self.address, self.address + self.bytes().saturating_sub(1)))
    }
}

/// A part of the addresses of 32 bits, which serve as generic ones too. The parts lie far apart, so
/// that an overrun of one shared array does not land in the next.
#[derive(Clone, Copy, PartialEq)]
pub enum Area {
    Parameters,
    Calls,
    Local,
    Shared(usize),
}

impl Area {
    const BYTES: u64 = 1 << 22;
    pub const MOST_SHARED: usize = (1 << 32) / Self::BYTES as usize - 4;

    /// The address of a byte of the memory that this area shows.
    pub fn address(self, offset: usize) -> u64 {
        let number = match self {
            Self::Parameters => 1,
            Self::Calls => 2,
            Self::Local => 3,
            Self::Shared(index) => 4 + index as u64,
        };
        number * Self::BYTES + Self::BYTES / 2 + offset as u64
    }

    pub fn of(address: u64) -> Option<Self> {
        match address / Self::BYTES {
            1 => Some(Self::Parameters),
            2 => Some(Self::Calls),
            3 => Some(Self::Local),
            number @ 4..1024 => Some(Self::Shared(number as usize - 4)),
            _ => None,
        }
    }
}

pub fn space_of(address: u64) -> Space {
    match Area::of(address) {
        Some(Area::Parameters) => Space::Parameter,
        Some(Area::Calls | Area::Local) => Space::Local,
        Some(Area::Shared(_)) => Space::Shared,
        None => Space::Global,
    }
}

impl Program {
    /// Of each thread's local memory and its calls' parameters.
    pub(super) fn frame_bytes(&self) -> usize {
        self.local_bytes + self.call_bytes
    }
}

/// The indices of a launch's first regions. The blocks that it has touched follow them.
const PARAMETERS: usize = 0;
pub const LOCAL: usize = 1;
pub const SHARED: usize = 2;

/// A stretch of the host's memory.
#[derive(Default)]
pub struct Region {
    pub data: *mut u8,
    /// A set bit for each bit of the data that has been written; null if that is not followed.
    pub written: *mut u8,
    bytes: usize,
    /// From one lane's part to the next.
    lane_step: usize,
    pub block: Option<Arc<Block>>,
    /// Where the detector of races keeps the history of each page.
    pub pages: Vec<u16>,
}

impl Region {
    /// The first half is for the data, and the second for which of them have been written.
    fn of_halves(memory: &mut [u8]) -> Self {
        let (data, bytes) = (memory.as_mut_ptr(), memory.len() / 2);
        let written = if SETTINGS.is_checked { data.wrapping_add(bytes) } else { ptr::null_mut() };
        Self { data, written, bytes, ..Self::default() }
    }

    pub fn local(memory: &mut [u8]) -> Self {
        Self { lane_step: memory.len() / 2 / WARP, ..Self::of_halves(memory) }
    }

    /// Each warp brings its own local memory.
    pub fn of_launch(parameters: &mut [u8], shared: &mut [u8]) -> Vec<Self> {
        let parameters = Self { data: parameters.as_mut_ptr(), ..Self::default() };
        vec![parameters, Self::default(), Self::of_halves(shared)]
    }

    /// Makes shared or local memory unwritten.
    pub fn clear(&mut self) {
        // SAFETY: both halves have that many bytes, and outlive the region's use.
        unsafe {
            self.data.write_bytes(UNWRITTEN, self.bytes);
            if !self.written.is_null() {
                self.written.write_bytes(0, self.bytes);
            }
        }
    }
}

/// What becomes of a value from unwritten memory that is stored in an array.
#[derive(Clone, Copy, Default)]
pub enum UnsetValues {
    /// Its place counts as unwritten. It may be padding, or never be used.
    #[default]
    Followed,
    /// It is a fault, because Rust will take it for a result.
    Refused,
    /// It is taken for the padding of an opaque type.
    Accepted,
}

/// The addresses of one array.
#[derive(Clone, Copy, Default)]
pub struct Window {
    pub start: u64,
    pub bytes: u64,
    pub region: usize,
    /// Of its start within the region.
    offset: usize,
    /// Whether other threads may write there.
    pub can_race: bool,
    pub unset_values: UnsetValues,
    /// The address that an atomic or a volatile load last read.
    pub polled: u64,
}

impl Window {
    /// Within the region.
    pub fn end(&self) -> usize {
        self.offset + self.bytes as usize
    }

    fn holds(&self, address: u64, bytes: usize) -> bool {
        address.wrapping_sub(self.start).saturating_add(bytes as u64) <= self.bytes
    }
}

/// Lanes whose addresses are aligned and in one window.
#[derive(Default)]
pub struct Span {
    pub lanes: Mask,
    pub window: Window,
    /// Within the region.
    pub offsets: [usize; WARP],
}

impl Site {
    /// The bits of an address that count. The small spaces have 32.
    pub(super) fn width(&self) -> u64 {
        if matches!(self.space, Space::Global | Space::Generic) { !0 } else { u32::MAX.into() }
    }
}

impl State<'_> {
    pub(super) fn address(&self, site: &Site, lane: usize) -> u64 {
        self.slots[site.base][lane].wrapping_add(site.offset) & site.width()
    }

    /// Finds the first of these lanes, and all the others that use the same array.
    #[inline(never)]
    pub(super) fn fill_span(&mut self, span: &mut Span, site: &Site, lanes: Mask) -> Result {
        let (first, misalignment) = (lanes.trailing_zeros() as usize % WARP, site.bytes as u64 - 1);
        let address = self.address(site, first);
        if !self.windows[site.number].holds(address, site.bytes) || address & misalignment != 0 {
            self.windows[site.number] = self.window(site, first, address)?;
        }
        let window = self.windows[site.number];
        let (width, last, skipped) = (site.width(), window.bytes - site.bytes as u64, site.offset);
        // This has no comparison, so that it takes few vector instructions.
        let stray = |address: u64| {
            let at = address.wrapping_sub(window.start);
            (at | last.wrapping_sub(at)) & 1 << 63 | address & misalignment
        };
        let (bases, shift) =
            (&self.slots[site.base], (window.offset as u64).wrapping_sub(window.start));
        let mut strays = 0;
        for (offset, base) in span.offsets.iter_mut().zip(bases) {
            let address = base.wrapping_add(skipped) & width;
            (*offset, strays) = (address.wrapping_add(shift) as usize, strays | stray(address));
        }
        (span.lanes, span.window) = (lanes, window);
        for lane in lanes_of(if strays == 0 { 0 } else { lanes }) {
            span.lanes ^= Mask::from(stray(self.address(site, lane)) != 0) << lane;
        }
        if window.region == LOCAL {
            let lane_step = self.regions[LOCAL].lane_step;
            for (lane, offset) in span.offsets.iter_mut().enumerate() {
                *offset = offset.wrapping_add(lane * lane_step);
            }
        }
        Ok(())
    }

    /// Where the host finds a byte that a lane reads outside any instruction, as `printf` does.
    pub(super) fn pointer_to(&mut self, lane: usize, address: u64) -> Result<*mut u8> {
        let (kind, space, origins) = (Access::Load, Space::Generic, Origins::UNKNOWN);
        let site = Site {
            number: 0,
            kind,
            space,
            base: 0,
            offset: 0,
            bytes: 1,
            is_strong: false,
            allows_peeks: false,
            origins,
        };
        let window = self.window(&site, lane, address)?;
        let region = &self.regions[window.region];
        let offset = window.offset + (address - window.start) as usize + lane * region.lane_step;
        Ok(region.data.wrapping_add(offset))
    }

    /// The window of an area, if the kernel has it.
    pub(super) fn window_of(&self, area: Area) -> Option<Window> {
        let State { launch, program, .. } = self;
        let (region, skipped, offset, bytes) = match area {
            Area::Parameters => (PARAMETERS, 0, 0, launch.parameters.len()),
            Area::Calls => (LOCAL, program.local_bytes, 0, program.call_bytes),
            Area::Local => (LOCAL, 0, 0, program.local_bytes),
            Area::Shared(index) => {
                let array = program.shared_arrays.get(index)?;
                let bytes = array.bytes.unwrap_or(launch.shared_bytes - program.shared_bytes);
                (SHARED, 0, array.offset, bytes)
            }
        };
        let (start, bytes, can_race) = (area.address(offset), bytes as u64, region == SHARED);
        Some(Window {
            start,
            bytes,
            region,
            offset: skipped + offset,
            can_race,
            ..Window::default()
        })
    }

    #[cold]
    fn window(&mut self, site: &Site, lane: usize, address: u64) -> Result<Window> {
        let window = match Area::of(address) {
            Some(area) => self.window_of(area),
            None => self.global_window(site, lane, address)?,
        };
        // The parameters of calls are in local memory.
        let space = space_of(address);
        let is_its_space = [space, Space::Generic].contains(&site.space)
            || site.space == Space::Parameter && space == Space::Local;
        let Some(window) = window.filter(|it| is_its_space && it.holds(address, site.bytes)) else {
            let target = self.name_overrun(site, address);
            return Err(self.fault(Code::IllegalAddress, lane, target));
        };
        if !address.is_multiple_of(site.bytes as u64) {
            let (verb, bytes, target) = (site.kind.verb(), site.bytes, self.name_at(site, address));
            let text = format!("{verb} {bytes} misaligned bytes in {target}");
            return Err(self.fault(Code::MisalignedAddress, lane, text));
        }
        Ok(window)
    }

    /// The nearest of the arguments that an address may be meant for, and whether it is sure to be
    /// meant for one of them.
    pub(super) fn argument_at(&self, origins: Origins, address: u64) -> Option<(&Argument, bool)> {
        let State { launch, program, .. } = self;
        let is_origin = |index: &usize| origins.has(Origins::parameter(*index));
        let is_count = |index: usize| {
            let bytes = launch.parameters[program.parameters[index].clone()].try_into();
            bytes.is_ok_and(|bytes| i32::try_from(i64::from_ne_bytes(bytes)).is_ok())
        };
        let named = || (0..launch.arguments.len()).filter(is_origin);
        let is_sure = !origins.has(Origins::UNKNOWN)
            && named().any(|index| launch.arguments[index].is_some())
            && named().all(|index| launch.arguments[index].is_some() || is_count(index));
        let candidates = (0..launch.arguments.len()).filter(|index| !is_sure || is_origin(index));
        let candidates = candidates.filter_map(|index| launch.arguments[index].as_ref());
        // Of several that hold it, the one that reaches furthest.
        let nearest =
            candidates.min_by_key(|it| (it.distance(address), !(it.address + it.bytes())));
        Some((nearest?, is_sure))
    }

    /// The window that an address should be in, although it may not be.
    fn global_window(&mut self, site: &Site, lane: usize, address: u64) -> Result<Option<Window>> {
        let argument = self.argument_at(site.origins, address);
        let holds = |it: &Argument| it.length > 0 && it.distance(address) == 0;
        let argument = argument.filter(|&(it, is_sure)| is_sure || holds(it)).map(|it| it.0);
        let Some(block) = memory::nearest(argument.map_or(address, |it| it.address)) else {
            return Ok(None);
        };
        let (start, bytes) = (block.address, block.leased().unwrap_or(0) as u64);
        let mut window = Window { start, bytes, can_race: true, ..Window::default() };
        if block.card.is_none() {
            window.unset_values = UnsetValues::Refused;
        }
        let refusal = |reason| {
            let text = format!("{} {}, {reason}", site.kind.verb(), self.name_at(site, address));
            Err(self.fault(Code::IllegalAddress, lane, text))
        };
        if block.card.is_some_and(|card| card != self.launch.card) {
            return refusal("which is on another card");
        }
        if let Some(it) = argument {
            if site.kind != Access::Load && !it.is_writable {
                return refusal("which is read-only");
            }
            // A view of raw memory may claim more than there is.
            let Some(offset) = it.address.checked_sub(start) else { return Ok(None) };
            (window.start, window.offset) = (it.address, offset as usize);
            window.bytes = it.bytes().min(bytes.saturating_sub(offset));
            window.can_race = it.is_writable;
            window.unset_values =
                if it.may_have_padding { UnsetValues::Accepted } else { UnsetValues::Refused };
        }
        let is_its = |it: &Region| it.block.as_ref().is_some_and(|it| Arc::ptr_eq(it, &block));
        window.region = self.regions.iter().position(is_its).unwrap_or_else(|| {
            let written = block.written.as_ref().map_or(ptr::null_mut(), |it| it.map.start);
            let (data, block) = (block.data.start, Some(block.clone()));
            self.regions.push(Region { data, written, block, ..Region::default() });
            self.regions.len() - 1
        });
        Ok(Some(window))
    }
}

//! Finds two threads that touch a byte of shared or global memory with nothing to order them.
//!
//! Each byte remembers its last write and two of its reads. A clock ticks at every barrier and fence,
//! so the time of an access tells what has happened since. Where fences are used it errs towards
//! silence: any atomic or volatile read is taken to have seen every earlier fence. A store of the
//! value that is there already counts as a read, so that many threads may raise one flag.
//! And a plain read may peek at what others replace atomically, as before a loop of `atomicCAS`.

use std::sync::Mutex;

use super::windows::{Region, SHARED, Span};
use super::{Author, Mask, Site, WARP, lanes_of};
use crate::card::THREADS_PER_BLOCK;
use crate::memory::Access;
use crate::settings::SETTINGS;

const PAGE: usize = 1024;

/// Beyond this many the oldest is forgotten, which bounds the memory that a launch takes.
const MOST_PAGES: usize = 16 << 10;

/// warpline tests its own kernels on small arrays, so for those a history that stays in the host's
/// cache is enough.
const MOST_PAGES_OF_OURS: usize = 1 << 10;

/// Fresh memory costs the host more than the checks do, so launches hand theirs on.
static SPARE_CELLS: Mutex<Vec<Vec<Cell>>> = Mutex::new(Vec::new());

/// An access. From the top, its bits hold the time, the step, two flags of its [`Site`], and the
/// thread.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Stamp(u64);

impl Stamp {
    const STRONG: u64 = THREADS_PER_BLOCK as u64;
    const PEEKS: u64 = 2 * Self::STRONG;
    const STEP: u64 = 2 * Self::PEEKS;
    const TICK: u64 = Self::STEP << 19;

    pub fn thread(self) -> usize {
        (self.0 % Self::STRONG) as usize
    }

    pub fn step(self) -> usize {
        (self.0 % Self::TICK / Self::STEP) as usize
    }

    fn is_strong(self) -> bool {
        self.0 & Self::STRONG != 0
    }

    fn allows_peeks(self) -> bool {
        self.0 & Self::PEEKS != 0
    }
}

#[derive(Clone, Copy, Default)]
struct Cell {
    write: Stamp,
    /// The first read that the later ones do not follow, and the last.
    reads: [Stamp; 2],
}

struct Page {
    /// Its region, and its number in that.
    owner: (usize, usize),
    /// A cell stands for two to this power of bytes: those of the page's narrowest access.
    shift: u32,
    cells: Vec<Cell>,
}

pub struct Race {
    pub lane: usize,
    pub other: Stamp,
    pub is_other_a_write: bool,
}

/// When the running block and its warps last did what orders accesses.
#[derive(Default)]
struct Clock {
    now: Stamp,
    start: Stamp,
    barrier: Stamp,
    warp_barriers: [Stamp; THREADS_PER_BLOCK / WARP],
    fence: Stamp,
    strong_read: Stamp,
    /// For each block so far, its start and its last fence that other blocks can see.
    blocks: Vec<(Stamp, Stamp)>,
}

pub struct Races {
    pub is_on: bool,
    clock: Clock,
    pages: Vec<Page>,
    /// How many pages have been started, the forgotten ones included.
    started: usize,
    most_pages: usize,
}

impl Clock {
    fn turn_of(&self, access: Stamp) -> usize {
        self.blocks.partition_point(|block| block.0 <= access) - 1
    }

    /// Whether an earlier access is sure to come before the present one of `thread`. Those before
    /// `floor` are to other memory.
    #[inline(always)]
    fn orders(&self, earlier: Stamp, floor: Stamp, thread: usize) -> bool {
        if earlier < self.start {
            return earlier < floor
                || earlier < self.strong_read && earlier < self.blocks[self.turn_of(earlier)].1;
        }
        earlier < self.barrier
            || earlier.thread() == thread
            || earlier.thread() / WARP == thread / WARP
                && earlier < self.warp_barriers[thread / WARP]
            || earlier < self.fence && earlier < self.strong_read
    }

    /// Notes a write, unless an access races with the cell's. Then it gives that, and whether it wrote.
    #[inline(never)]
    fn examine(
        &self,
        cell: &mut Cell,
        own: Stamp,
        floor: Stamp,
        (is_store, writes): (bool, bool),
    ) -> Result<(), (Stamp, bool)> {
        let is_ordered = |earlier| self.orders(earlier, floor, own.thread());
        let races = |other: Stamp| !(is_ordered(other) || other.is_strong() && own.is_strong());
        if races(cell.write) && (writes || !cell.write.allows_peeks()) {
            if writes || !is_store {
                return Err((cell.write, true));
            }
            // Either thread's store gives this value, so either may go on to read it.
            cell.write = Stamp::default();
        }
        if writes
            && !own.allows_peeks()
            && let Some(other) = cell.reads.into_iter().find(|&it| races(it))
        {
            return Err((other, false));
        }
        if writes && is_ordered(cell.write) {
            cell.write = own;
        }
        Ok(())
    }
}

impl Races {
    pub fn new(author: Author) -> Self {
        let most_pages = if author == Author::User { MOST_PAGES } else { MOST_PAGES_OF_OURS };
        let is_on = SETTINGS.is_checked && !SETTINGS.allows_races;
        Self { is_on, clock: Clock::default(), pages: Vec::new(), started: 0, most_pages }
    }

    fn tick(&mut self) -> Stamp {
        match self.clock.now.0.checked_add(Stamp::TICK) {
            Some(next) => self.clock.now.0 = next,
            None => self.is_on = false,
        }
        self.clock.now
    }

    pub fn start_block(&mut self) {
        if self.is_on {
            (self.clock.start, self.clock.strong_read) = (self.tick(), Stamp::default());
            self.clock.blocks.push((self.clock.start, Stamp::default()));
        }
    }

    pub fn pass_barrier(&mut self) {
        self.clock.barrier = self.tick();
    }

    /// It orders the whole warp, whatever its mask.
    pub fn sync_warp(&mut self, warp: usize) {
        self.clock.warp_barriers[warp] = self.tick();
    }

    pub fn fence(&mut self, is_for_other_blocks: bool) {
        self.clock.fence = self.tick();
        if let Some(block) = self.clock.blocks.last_mut().filter(|_| is_for_other_blocks) {
            block.1 = self.clock.fence;
        }
    }

    /// How many blocks ran before that of this access.
    pub fn turn_of(&self, access: Stamp) -> usize {
        self.clock.turn_of(access)
    }

    /// The index of a page whose cells are no wider than `shift` says.
    #[inline(never)]
    fn page(&mut self, regions: &mut [Region], owner: (usize, usize), shift: u32) -> usize {
        let table = &mut regions[owner.0].pages;
        if table.len() <= owner.1 {
            table.resize(owner.1 + 1, u16::MAX);
        }
        let known = usize::from(table[owner.1]);
        if let Some(page) = self.pages.get_mut(known).filter(|page| page.owner == owner) {
            if shift < page.shift {
                page.cells.resize(PAGE >> shift, Cell::default());
                for at in (0..PAGE >> shift).rev() {
                    page.cells[at] = page.cells[at >> (page.shift - shift)];
                }
                page.shift = shift;
            }
            return known;
        }
        let index = self.started % self.most_pages;
        if index == self.pages.len() {
            let cells = SPARE_CELLS.lock().unwrap().pop().unwrap_or_default();
            self.pages.push(Page { owner, shift, cells });
        }
        let page = &mut self.pages[index];
        (page.owner, page.shift, table[owner.1]) = (owner, shift, index as u16);
        page.cells.clear();
        page.cells.resize(PAGE >> shift, Cell::default());
        self.started += 1;
        index
    }

    /// Notes an access by the lanes of a span. Those in `changed` have changed the memory.
    pub fn record(
        &mut self,
        regions: &mut [Region],
        (site, step, warp): (&Site, usize, usize),
        span: &Span,
        changed: Mask,
    ) -> Result<(), Race> {
        let is_store = site.kind == Access::Store;
        let flags =
            u64::from(site.is_strong) * Stamp::STRONG + u64::from(site.allows_peeks) * Stamp::PEEKS;
        let step = (step as u64 * Stamp::STEP).min(Stamp::TICK - Stamp::STEP);
        let (base, region) = (self.clock.now.0 | step | flags, span.window.region);
        let floor = if region == SHARED { self.clock.start } else { Stamp(Stamp::TICK) };
        if site.is_strong && !is_store {
            self.clock.strong_read = self.clock.now;
        }
        let mut left = span.lanes;
        while let Some(first) = lanes_of(left).next() {
            let number = span.offsets[first] / PAGE;
            let index = self.page(regions, (region, number), site.bytes.ilog2());
            let (clock, Page { shift, cells, .. }) = (&self.clock, &mut self.pages[index]);
            let (shift, cells) = (*shift, &mut cells[..]);
            let (count, start) = (site.bytes >> shift, clock.start.0);
            // Most earlier accesses are ordered by one of these, which takes no branch to see.
            let [since_barrier, since_warp_barrier] =
                [clock.barrier, clock.warp_barriers[warp]].map(|it| it.0.saturating_sub(start));
            let is_settled = |it: Stamp| (it < floor) | (it.0.wrapping_sub(start) < since_barrier);
            let is_synced = |it: Stamp| {
                (it.thread() / WARP == warp) & (it.0.wrapping_sub(start) < since_warp_barrier)
            };
            for lane in lanes_of(left) {
                let offset = span.offsets[lane].wrapping_sub(number * PAGE);
                if offset >= PAGE {
                    break;
                }
                left &= left - 1;
                let (own, writes) =
                    (Stamp(base | (warp * WARP + lane) as u64), changed >> lane & 1 == 1);
                for cell in &mut cells[offset >> shift..][..count] {
                    let [first, last] = cell.reads;
                    if !is_settled(cell.write) || writes && !(is_settled(first) && is_settled(last))
                    {
                        let outcome = clock.examine(cell, own, floor, (is_store, writes));
                        outcome.map_err(|(other, is_other_a_write)| Race {
                            lane,
                            other,
                            is_other_a_write,
                        })?;
                    } else if writes {
                        cell.write = own;
                    }
                    if !writes {
                        let is_done = is_settled(first)
                            || since_warp_barrier > since_barrier && is_synced(first);
                        cell.reads = [if is_done { own } else { first }, own];
                    }
                }
            }
        }
        Ok(())
    }
}

impl Drop for Races {
    fn drop(&mut self) {
        let mut spare = SPARE_CELLS.lock().unwrap();
        spare.extend(self.pages.drain(..).map(|page| page.cells));
        spare.truncate(MOST_PAGES_OF_OURS);
    }
}

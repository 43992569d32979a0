//! Loads, stores and atomics, with the checks that follow each.

use std::array;
use std::sync::Mutex;

use super::doubts::{Cause, GUESSES, Guessed};
use super::windows::{SHARED, Span, UnsetValues};
use super::{Author, Mask, Site, Slot, State, WARP, lanes_of};
use crate::memory::{Access, Written};
use crate::ptx::Scalar;
use crate::settings::at_turn;
use crate::status::Result;

/// Streams may run on several of the host's threads.
static ATOMICS: Mutex<()> = Mutex::new(());

/// # Safety
/// There are that many bytes at `from`, and no more than eight.
unsafe fn read_bits(from: *const u8, bytes: usize) -> u64 {
    let mut bits = [0; 8];
    // SAFETY: the caller vouches for it.
    unsafe { from.copy_to(bits.as_mut_ptr(), bytes) };
    u64::from_le_bytes(bits)
}

/// # Safety
/// As for [`read_bits`].
unsafe fn write_bits(to: *mut u8, bytes: usize, bits: u64) {
    // SAFETY: the caller vouches for it.
    unsafe { to.copy_from(bits.to_le_bytes().as_ptr(), bytes) }
}

/// A whole warp takes a loop of known length, which is twice as fast.
#[inline(always)]
fn for_lanes(lanes: Mask, mut work: impl FnMut(usize)) {
    if lanes == Mask::MAX {
        (0..WARP).for_each(&mut work);
    } else {
        lanes_of(lanes).for_each(work);
    }
}

impl State<'_> {
    /// Gives `work` the active lanes, array by array.
    #[inline(always)]
    fn for_spans(
        &mut self,
        site: &Site,
        mut active: Mask,
        mut work: impl FnMut(&mut Self, &Span) -> Result,
    ) -> Result {
        self.expect_certain(site.base, active, site.width(), "computes an address from")?;
        let mut span = Span::default();
        while active != 0 {
            self.fill_span(&mut span, site, active)?;
            active &= !span.lanes;
            work(self, &span)?;
        }
        Ok(())
    }

    pub fn load<T: Scalar, const N: usize>(
        &mut self,
        site: &Site,
        to: [Slot; N],
        active: Mask,
    ) -> Result {
        self.for_spans(site, active, |state, span| {
            // The address may be in a slot that is loaded, so the checks come first.
            state.note(site, span, 0)?;
            let region = &state.regions[span.window.region];
            let (data, written, mut doubtful) = (region.data, region.written, Vec::new());
            // SAFETY: a span's lanes are within its region, and the map is as long as that.
            let read = |from: *mut u8, lane: usize| unsafe {
                from.add(span.offsets[lane]).cast::<[T; N]>().read_unaligned().map(T::to_slot)
            };
            let prefix = state.written_prefix(span);
            if !written.is_null() && prefix < span.window.end() {
                let gaps = |lane| {
                    read(written, lane)
                        .iter()
                        .fold(0, |all, it| all | it ^ T::from_slot(!0).to_slot())
                };
                let mut any = 0;
                for_lanes(span.lanes, |lane| any |= gaps(lane));
                for lane in lanes_of(if any == 0 { 0 } else { span.lanes }) {
                    if span.offsets[lane] + site.bytes > prefix && gaps(lane) != 0 {
                        let extend = |bits| T::from_slot(bits).to_slot();
                        state.guess_load(site, span, lane, &to, extend, &mut doubtful);
                    }
                }
            }
            for (part, slot) in to.into_iter().enumerate() {
                let values = &mut state.slots[slot];
                for_lanes(span.lanes, |lane| values[lane] = read(data, lane)[part]);
            }
            state.doubts.settle(&to, span.lanes);
            if !doubtful.is_empty() {
                state.add_doubts(doubtful);
            }
            Ok(())
        })
    }

    pub fn store<T: Scalar, const N: usize>(
        &mut self,
        site: &Site,
        from: [Slot; N],
        active: Mask,
    ) -> Result {
        self.for_spans(site, active, |state, span| {
            let region = &state.regions[span.window.region];
            let (prefix, mut changed) = (state.written_prefix(span), 0);
            for lane in lanes_of(span.lanes) {
                let offset = span.offsets[lane];
                let vector = from.map(|slot| T::from_slot(state.slots[slot][lane]));
                // SAFETY: a span's lanes are within its region, and the map is as long as that.
                unsafe {
                    let to = region.data.add(offset).cast::<[T; N]>();
                    if state.races.is_on || site.is_strong {
                        let old = to.read_unaligned().map(T::to_slot);
                        changed |= Mask::from(old != vector.map(T::to_slot)) << lane;
                    }
                    to.write_unaligned(vector);
                    if !region.written.is_null() && offset + site.bytes > prefix {
                        region.written.add(offset).write_bytes(!0, size_of::<[T; N]>());
                    }
                }
            }
            for lane in lanes_of(state.doubts.among(&from) & span.lanes) {
                for (part, slot) in from.into_iter().enumerate() {
                    let (guessed, cause) = state.doubts.get(&state.slots, slot, lane);
                    let place = (span.offsets[lane] + part * size_of::<T>(), size_of::<T>());
                    state.spoil(
                        site,
                        span,
                        lane,
                        place,
                        (state.slots[slot][lane], guessed, cause),
                    )?;
                }
            }
            state.note(site, span, changed)
        })
    }

    /// `update` takes the bits of the old value and of the operands.
    pub fn atomic(
        &mut self,
        site: &Site,
        (result, operands): (Option<Slot>, [Slot; 2]),
        update: &dyn Fn(u64, u64, u64) -> u64,
        active: Mask,
    ) -> Result {
        let (mut olds, mut doubtful, bytes) = ([0; WARP], Vec::new(), site.bytes);
        self.for_spans(site, active, |state, span| {
            let _turn = (span.window.region > SHARED).then(|| ATOMICS.lock().unwrap());
            let mut changed = 0;
            for turn in 0..WARP {
                let lane = at_turn(turn, WARP);
                if span.lanes >> lane & 1 == 0 {
                    continue;
                }
                let place @ (offset, _) = (span.offsets[lane], bytes);
                let (old, guessed) = state.contents(span, place);
                let new =
                    update(old, state.slots[operands[0]][lane], state.slots[operands[1]][lane]);
                // SAFETY: a span's lanes are within its region.
                unsafe {
                    write_bits(state.regions[span.window.region].data.add(offset), bytes, new)
                };
                olds[lane] = old;
                changed |= Mask::from((new ^ old) << (64 - 8 * bytes) != 0) << lane;
                if guessed != [old; _] || state.doubts.among(&operands) >> lane & 1 == 1 {
                    let [a, b] = operands.map(|slot| state.doubts.get(&state.slots, slot, lane));
                    let own = Cause { step: state.step, address: state.address(site, lane) };
                    let news = array::from_fn(|at| update(guessed[at], a.0[at], b.0[at]));
                    state.spoil(site, span, lane, place, (new, news, a.1.or(b.1).or(Some(own))))?;
                    doubtful.extend(result.map(|slot| (slot, lane, guessed, own)));
                }
            }
            state.note(site, span, changed)
        })?;
        if let Some(slot) = result {
            self.slots.write(slot, active, &olds);
            self.doubts.settle(&[slot], active);
        }
        self.add_doubts(doubtful);
        Ok(())
    }

    pub fn fence(&mut self, is_for_other_blocks: bool) {
        self.races.fence(is_for_other_blocks);
    }

    pub fn sync_warp(&mut self) {
        self.races.sync_warp(self.warp);
    }

    fn written_of(&self, span: &Span) -> Option<&Written> {
        self.regions[span.window.region].block.as_ref()?.written.as_ref()
    }

    fn written_prefix(&self, span: &Span) -> usize {
        self.written_of(span).map_or(0, Written::prefix)
    }

    /// The bits at a place in a span's region, and what they would be by each guess.
    fn contents(&self, span: &Span, (offset, bytes): (usize, usize)) -> (u64, Guessed) {
        let region = &self.regions[span.window.region];
        // SAFETY: the place is within the region, and the map is as long as that.
        let read = |start: *mut u8| unsafe { read_bits(start.add(offset), bytes) };
        let (bits, known) = (read(region.data), self.written_prefix(span).saturating_sub(offset));
        if region.written.is_null() || known >= bytes {
            return (bits, [bits; _]);
        }
        let unwritten = !read(region.written) & !0 >> (64 - 8 * bytes) & !0 << (8 * known);
        (bits, GUESSES.map(|guess| bits & !unwritten | guess & unwritten))
    }

    #[inline(never)]
    fn guess_load(
        &self,
        site: &Site,
        span: &Span,
        lane: usize,
        to: &[Slot],
        extend: fn(u64) -> u64,
        doubtful: &mut Vec<(Slot, usize, Guessed, Cause)>,
    ) {
        let bytes = site.bytes / to.len();
        for (&slot, at) in to.iter().zip((0..).step_by(bytes)) {
            let cause = Cause { step: self.step, address: self.address(site, lane) + at as u64 };
            let (_, guessed) = self.contents(span, (span.offsets[lane] + at, bytes));
            doubtful.push((slot, lane, guessed.map(extend), cause));
        }
    }

    fn add_doubts(&mut self, doubtful: Vec<(Slot, usize, Guessed, Cause)>) {
        for (slot, lane, guessed, cause) in doubtful {
            self.doubts.set(&self.slots, slot, lane, guessed, cause);
        }
    }

    /// After a store of a value in doubt, only the bits on which the guesses agree count as written.
    #[inline(never)]
    fn spoil(
        &self,
        site: &Site,
        span: &Span,
        lane: usize,
        (offset, bytes): (usize, usize),
        (value, guessed, cause): (u64, Guessed, Option<Cause>),
    ) -> Result {
        let Some(cause) = cause else { return Ok(()) };
        let differing = guessed.iter().fold(0, |all, it| all | it ^ value) & !0 >> (64 - 8 * bytes);
        let fault = || {
            let deed = format!("sets {} to", self.name_at(site, self.address(site, lane)));
            self.unwritten(lane, &deed, cause)
        };
        match (span.window.unset_values, self.written_of(span)) {
            _ if differing == 0 => {}
            (UnsetValues::Refused, _) => return Err(fault()),
            (UnsetValues::Accepted, _) => return Ok(()),
            (UnsetValues::Followed, Some(written)) => {
                written.cut_prefix(offset);
                written.blame(|| fault().text);
            }
            (UnsetValues::Followed, None) => {}
        }
        let map = self.regions[span.window.region].written;
        if !map.is_null() {
            // SAFETY: the place is within the region, and the map is as long as that.
            unsafe { write_bits(map.add(offset), bytes, !differing) };
        }
        Ok(())
    }

    /// Tells the other checks of an access. The lanes in `changed` have changed the memory.
    #[inline(never)]
    fn note(&mut self, site: &Site, span: &Span, changed: Mask) -> Result {
        if span.window.region < SHARED {
            return Ok(());
        }
        if site.is_strong && changed == 0 {
            let address = self.address(site, span.lanes.trailing_zeros() as usize);
            let is_again =
                std::mem::replace(&mut self.windows[site.number].polled, address) == address;
            self.idle_polls = if is_again { self.idle_polls + 1 } else { 0 };
        } else {
            (self.idle_polls, self.idle_rounds) = (0, 0);
        }
        let is_exempt = self.launch.author == Author::Planner
            && site.kind == Access::Load
            && span.window.region != SHARED;
        if !self.races.is_on || !span.window.can_race || is_exempt {
            return Ok(());
        }
        let outcome =
            self.races.record(&mut self.regions, (site, self.step, self.warp), span, changed);
        outcome.map_err(|race| self.race(site, &race))
    }
}

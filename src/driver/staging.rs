//! Moves ordinary host memory at the speed of the bus, through a ring of pinned buffers.
//!
//! The driver copies such memory through buffers of its own, on one thread. Here several threads
//! share the copy between it and one buffer, while the card moves the other buffers. Only the first
//! and the last thread at a buffer call the driver, where threads that meet lose about 100 µs.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::{Mutex, OnceLock};

use rayon::prelude::*;

use super::event::Event;
use super::pinned::PinnedBlock;
use super::stream::Stream;
use crate::pool::lock;
use crate::{Error, Result};

const MIB: usize = 1 << 20;

/// The bytes of a buffer, unless so many cards share the pinned memory that they must be smaller.
const LARGEST_BUFFER: usize = 16 * MIB;
const SMALLEST_BUFFER: usize = MIB;

/// In each ring.
const BUFFERS: usize = 4;

/// Each chunk costs calls of the driver, which outweigh the overlap that shorter ones give.
const SHORTEST_CHUNK: usize = 4 * MIB;

/// The pieces of a chunk, each of which one thread copies.
const PIECES: usize = 16;

/// More threads than this only wait for the bus.
const THREADS: usize = 16;

/// The most rings of one card, and the most bytes that all cards' rings pin together.
const MOST_RINGS: usize = 4;
const MOST_PINNED: usize = 256 * MIB;

/// Below this, waking other threads costs more than it saves.
const SMALLEST_TRANSFER: usize = 2 * MIB;

/// Pinning a byte costs as much as copying it several times, so a card's first transfers go
/// directly, up to this many bytes in all.
const BYTES_BEFORE_PINNING: usize = 64 * MIB;

/// Copies between some bytes of a transfer and the host memory at an address. The bytes start on a
/// multiple of 4 KiB.
pub(crate) type CopyPiece<'a> = &'a (dyn Fn(Range<usize>, u64) + Sync);

/// One card's rings. They are pinned as they are needed, and kept.
pub(super) struct Rings {
    buffer_bytes: usize,
    bytes_seen: AtomicUsize,
    stock: Mutex<Stock>,
}

struct Stock {
    idle: Vec<Ring>,
    yet_to_pin: usize,
}

struct Ring {
    block: PinnedBlock,
    /// For each buffer, the end of the card's last copy of it.
    copied: Vec<Event>,
}

impl Rings {
    pub fn new(cards: usize) -> Self {
        let fitting = MOST_PINNED / (cards.next_power_of_two() * MOST_RINGS * BUFFERS);
        let buffer_bytes = fitting.clamp(SMALLEST_BUFFER, LARGEST_BUFFER);
        let yet_to_pin = MOST_RINGS.min(MOST_PINNED / (cards * BUFFERS * buffer_bytes));
        Self {
            buffer_bytes,
            bytes_seen: AtomicUsize::new(0),
            stock: Mutex::new(Stock { idle: Vec::new(), yet_to_pin }),
        }
    }

    fn pay_for(&self, bytes: usize) -> bool {
        bytes >= SMALLEST_TRANSFER
            && self.bytes_seen.fetch_add(bytes, Relaxed).saturating_add(bytes)
                > BYTES_BEFORE_PINNING
    }

    /// It never waits for one, because rayon may have put their holder below this on one stack.
    fn take(&self, stream: &Stream) -> Option<Ring> {
        let mut stock = lock(&self.stock);
        if let Some(ring) = stock.idle.pop() {
            return Some(ring);
        }
        stock.yet_to_pin = stock.yet_to_pin.checked_sub(1)?;
        drop(stock);
        let ring = PinnedBlock::new(stream.gpu, BUFFERS * self.buffer_bytes).and_then(|block| {
            let copied = (0..BUFFERS).map(|_| Event::for_ordering(stream.gpu));
            Ok(Ring { block, copied: copied.collect::<Result<_>>()? })
        });
        ring.inspect_err(|error| log::debug!("{error}; copying directly")).ok()
    }
}

/// A ring, lent for one transfer.
pub(crate) struct Staging<'a> {
    stream: &'a Stream,
    ring: Ring,
    bytes: usize,
    /// Chunk `n` goes through buffer `n % BUFFERS`.
    chunk_bytes: usize,
}

impl Stream {
    /// A ring for a transfer of this size, if staging pays and one is free.
    pub fn staging(&self, bytes: usize) -> Option<Staging<'_>> {
        let rings = &self.gpu.rings;
        let ring = rings.pay_for(bytes).then(|| rings.take(self))??;
        // Shorter chunks let a short transfer overlap its copies too.
        let chunk_bytes =
            (bytes / BUFFERS).next_power_of_two().max(SHORTEST_CHUNK).min(rings.buffer_bytes);
        Some(Staging { stream: self, ring, bytes, chunk_bytes })
    }
}

impl Staging<'_> {
    /// Uploads the bytes that `pack` puts into the buffers, and returns once it has packed all.
    ///
    /// # Safety
    /// `to` starts the transfer's bytes, writable on this queue.
    pub unsafe fn write(self, to: u64, pack: CopyPiece<'_>) -> Result<()> {
        let outcome = self.copy_chunks(pack, |chunk| {
            // SAFETY: the chunk lies within `to`, and its mark guards the buffer until it is read.
            self.start(chunk, |buffer, at, bytes| unsafe {
                self.stream.start_write(to + at, buffer, bytes)
            })
        });
        self.finish(outcome)
    }

    /// Downloads, and has `unpack` empty the buffers. It waits for the queue.
    ///
    /// # Safety
    /// `from` starts the transfer's bytes, readable on this queue.
    pub unsafe fn read(self, from: u64, unpack: CopyPiece<'_>) -> Result<()> {
        let fetch = |chunk| {
            // SAFETY: the chunk lies within `from`, and its mark guards the buffer until it is full.
            self.start(chunk, |buffer, at, bytes| unsafe {
                self.stream.start_read(buffer, from + at, bytes)
            })
        };
        // Another queue's upload may still be reading the buffers.
        let outcome = (self.ring.copied.iter().try_for_each(Event::synchronize))
            .and_then(|()| (0..BUFFERS).try_for_each(fetch))
            // One thread waits for the work before, where otherwise all would.
            .and_then(|()| self.ring.copied[0].synchronize())
            .and_then(|()| self.copy_chunks(unpack, |chunk| fetch(chunk + BUFFERS)));
        self.finish(outcome)
    }

    fn buffer_of(&self, chunk: usize) -> u64 {
        self.ring.block.address() + (chunk % BUFFERS * self.stream.gpu.rings.buffer_bytes) as u64
    }

    /// Has `enqueue` copy a chunk, given its buffer, offset and length, and marks that copy's end.
    fn start(&self, chunk: usize, enqueue: impl Fn(u64, u64, usize) -> Result<()>) -> Result<()> {
        let offset = chunk * self.chunk_bytes;
        if offset >= self.bytes {
            return Ok(());
        }
        enqueue(self.buffer_of(chunk), offset as u64, self.chunk_bytes.min(self.bytes - offset))?;
        self.ring.copied[chunk % BUFFERS].move_to_end_of(self.stream)
    }

    /// Shares the host's side between threads. Each chunk waits for the card's last copy of its
    /// buffer, and is given to `hand_over` once it is done.
    ///
    /// Pieces are taken in order, so a thread only ever waits for threads that are running.
    fn copy_chunks(
        &self,
        copy: CopyPiece<'_>,
        hand_over: impl Fn(usize) -> Result<()> + Sync,
    ) -> Result<()> {
        let turns: Vec<Turn> = (0..BUFFERS).map(|_| Turn::default()).collect();
        let piece_bytes = self.chunk_bytes / PIECES;
        let (next, failure) = (AtomicUsize::new(0), OnceLock::<Error>::new());
        let wait_until = |count: &AtomicUsize, wanted| {
            while count.load(Acquire) < wanted {
                failure.get().cloned().map_or(Ok(()), Err)?;
                std::thread::yield_now();
            }
            Ok(())
        };
        let copy_piece = |start: usize| -> Result<()> {
            let (chunk, offset) = (start / self.chunk_bytes, start % self.chunk_bytes);
            let (turn, lap) = (&turns[chunk % BUFFERS], chunk / BUFFERS);
            if offset == 0 {
                wait_until(&turn.handed_over, lap)?;
                self.ring.copied[chunk % BUFFERS].synchronize()?;
                turn.opened.store(lap + 1, Release);
            }
            wait_until(&turn.opened, lap + 1)?;

            let piece = start..self.bytes.min(start + piece_bytes);
            copy(piece.clone(), self.buffer_of(chunk) + offset as u64);
            let whole =
                lap * self.chunk_bytes + self.chunk_bytes.min(self.bytes - (start - offset));
            if turn.bytes_done.fetch_add(piece.len(), AcqRel) + piece.len() == whole {
                hand_over(chunk)?;
                turn.handed_over.store(lap + 1, Release);
            }
            Ok(())
        };
        let threads = rayon::current_num_threads().min(THREADS).min(self.bytes / piece_bytes);
        (0..threads).into_par_iter().with_max_len(1).for_each(|_| {
            let starts = std::iter::repeat_with(|| next.fetch_add(piece_bytes, Relaxed));
            if let Err(error) =
                starts.take_while(|&start| start < self.bytes).try_for_each(copy_piece)
            {
                failure.get_or_init(|| error);
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }

    fn finish(self, outcome: Result<()>) -> Result<()> {
        // After a failure a copy may be running that no event marks.
        let outcome = outcome.or_else(|error| self.stream.synchronize().and(Err(error)));
        lock(&self.stream.gpu.rings.stock).idle.push(self.ring);
        outcome
    }
}

/// How far one buffer has come in a transfer.
#[derive(Default)]
struct Turn {
    /// Chunks whose host side may start.
    opened: AtomicUsize,
    bytes_done: AtomicUsize,
    /// Chunks whose host side has ended, with the card's next copy enqueued.
    handed_over: AtomicUsize,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_cards_pins_at_most_256_mib() {
        for cards in 1..200 {
            let rings = Rings::new(cards);
            let count = lock(&rings.stock).yet_to_pin;
            assert!(cards * count * BUFFERS * rings.buffer_bytes <= 256 * MIB);
            assert!(count == MOST_RINGS || cards > 16);
        }
    }

    #[test]
    fn a_small_job_never_pins() {
        let rings = Rings::new(1);
        assert!((0..1000).all(|_| !rings.pay_for(MIB)));
        assert!((0..3).all(|_| !rings.pay_for(20 * MIB)));
        assert!(rings.pay_for(20 * MIB) && !rings.pay_for(MIB));
        assert!(Rings::new(1).pay_for(1024 * MIB));
    }
}
